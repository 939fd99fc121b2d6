# Publishes each Banner of its namespace as the ConfigMap <name>-banner.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: banner-operator
spec:
  selector:
    matchLabels:
      app: banner-operator
  template:
    metadata:
      labels:
        app: banner-operator
    spec:
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        fsGroup: 1000
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: banner-operator
      terminationGracePeriodSeconds: 1
      containers:
        - name: operator
          image: alpine/k8s:1.34.1
          env:
            - name: HOME
              value: /tmp
          command:
            - bash
            - -c
            - |
              while sleep 2; do
                kubectl get banners -o json |
                  jq -c '.items[] | select((.spec.draft | not) and .status.observedGeneration != .metadata.generation)' |
                  while read -r banner; do
                    phase=Rejected
                    if jq -e '.spec.text | length <= 80' <<<"$banner" >/dev/null; then
                      jq '{apiVersion: "v1", kind: "ConfigMap", data: {text: .spec.text}, metadata: {
                            name: (.metadata.name + "-banner"),
                            ownerReferences: [{apiVersion, kind, name: .metadata.name, uid: .metadata.uid}]}}' <<<"$banner" |
                        kubectl apply -f - || continue
                      phase=Published
                    fi
                    status=$(jq --arg phase $phase '{status: {$phase, observedGeneration: .metadata.generation}}' <<<"$banner")
                    kubectl patch banner "$(jq -r .metadata.name <<<"$banner")" --subresource status --type merge -p "$status"
                  done
              done
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
