apiVersion: kadenz.dev/v1
parameters:
  - name: NODE_COUNT
    description: The size of the ensemble. Fixed, because new, empty servers could outvote those that hold the data.
    type: integer
    default: 3
    enum: [1, 3, 5, 7]
    immutable: true
  - name: CPU
    description: The CPU that each server requests. There is no limit.
    default: 250m
  - name: MEMORY
    description: The memory request and limit of each server.
    default: 1Gi
  - name: HEAP
    description: The Java heap of each server. Keep it well under MEMORY.
    default: 512m
  - name: STORAGE_SIZE
    description: The size of each server's claim.
    default: 5Gi
    immutable: true
  - name: STORAGE_CLASS
    description: The class of the claims; the cluster's default if empty.
    default: ""
    immutable: true
  - name: ANTI_AFFINITY
    description: Whether pods of one kind must, or only should, run on different nodes.
    default: preferred
    enum: [preferred, required]
  - name: NODE_SELECTOR
    description: Labels that a node needs to run the pods.
    type: map
    default: {}
  - name: TOLERATIONS
    description: Tolerations of the pods.
    type: array
    default: []
  - name: IMAGE
    description: An image with bash, java and Kafka 3.9's jars in /opt/kafka/libs.
    default: apache/kafka:3.9.1
  - name: IMAGE_PULL_SECRET
    description: The name of a Secret for pulling the image.
    default: ""
  - name: JVM_OPTIONS
    description: More options for java, separated by spaces.
    default: ""
  - name: LOG_LEVEL
    description: The least severe level that is logged.
    default: INFO
    enum: [DEBUG, INFO, WARN, ERROR]
