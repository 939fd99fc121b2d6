apiVersion: kadenz.dev/v1
parameters:
  - name: IMAGE
    description: An image with the `registry` program on its PATH.
    default: registry:2.8.3
  - name: IMAGE_PULL_SECRET
    description: The name of a Secret for pulling the image.
    default: ""
  - name: WORKLOAD
    description: Run REPLICAS pods, or one on every selected node.
    default: Deployment
    enum: [Deployment, DaemonSet]
  - name: REPLICAS
    description: The number of pods of a Deployment.
    type: integer
    default: 1
  - name: PORT
    description: The Service's port.
    type: integer
    default: 5000
  - name: SERVICE_TYPE
    description: The Service's type.
    default: ClusterIP
    enum: [ClusterIP, NodePort, LoadBalancer]
  - name: NODE_PORT
    description: A fixed node port for a NodePort or LoadBalancer Service; 0 lets Kubernetes choose.
    type: integer
    default: 0
  - name: HOST_PORT
    description: A port to open on each pod's node; 0 for none.
    type: integer
    default: 0
  - name: KEEP_SERVICE
    description: Leave the Service, and so its address, in place at uninstall.
    type: boolean
    default: false
  - name: LABELS
    description: More labels for the workload, its pods and the Service.
    type: map
    default: {}
  - name: NODE_SELECTOR
    description: Labels that a node needs to run the pods.
    type: map
    default: {}
  - name: TOLERATIONS
    description: Tolerations of the pods.
    type: array
    default: []
  - name: SERVICE_ACCOUNT
    description: An existing service account for the pods; the namespace's default if empty.
    default: ""
  - name: HOST_PATH
    description: Store images in this folder of the node instead of a claim. It must exist, and user 1000 must be able to write to it.
    default: ""
  - name: STORAGE_QUOTA
    description: The size of the claim. It can grow if the storage class allows that.
    default: 20Gi
  - name: STORAGE_CLASS
    description: The class of the claim; the cluster's default if empty.
    default: ""
    immutable: true
  - name: STORAGE_ACCESS_MODE
    description: With ReadWriteOnce, all pods run on one node.
    default: ReadWriteOnce
    enum: [ReadWriteOnce, ReadWriteMany]
    immutable: true
  - name: TLS_CERTIFICATE
    description: A PEM certificate chain. With TLS_KEY, it turns TLS on.
    required: false
    secret: true
  - name: TLS_KEY
    description: The certificate's PEM private key.
    required: false
    secret: true
  - name: HTTP_SECRET
    description: A random text that lets one pod continue an upload that another began. Without it, each client stays with one pod.
    required: false
    secret: true
  - name: EXTRA_ENV
    description: More entries for the container's `env`. REGISTRY_* variables override the configuration.
    type: array
    default: []
  - name: EXTRA_VOLUMES
    description: More entries for the pod's `volumes`.
    type: array
    default: []
  - name: EXTRA_VOLUME_MOUNTS
    description: More entries for the container's `volumeMounts`.
    type: array
    default: []
  - name: CPU
    description: The CPU that each pod requests. There is no limit.
    default: 100m
  - name: MEMORY
    description: The memory request and limit of each pod.
    default: 256Mi
