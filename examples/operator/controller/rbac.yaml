apiVersion: v1
kind: ServiceAccount
metadata:
  name: banner-operator
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: banner-operator
rules:
  - apiGroups: [examples.kadenz.dev]
    resources: [banners, banners/status]
    verbs: [get, list, patch]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create, get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: banner-operator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: banner-operator
subjects:
  - kind: ServiceAccount
    name: banner-operator
