apiVersion: kadenz.dev/v1
parameters:
  - name: BROKER_COUNT
    description: The number of brokers. Move partitions off the last brokers before lowering it.
    type: integer
    default: 3
  - name: KRAFT
    description: Keep the cluster's metadata in KRaft controllers, with no ZooKeeper.
    type: boolean
    default: false
    immutable: true
  - name: BROKER_CONFIG
    description: "More server properties, such as {log.retention.hours: 72}. A change rolls the servers. Fixed, and ignored here: listeners, advertised.listeners, log.dirs, broker.id, node.id, process.roles, controller.listener.names and controller.quorum.voters."
    type: map
    default: {}
  - name: TOPICS
    description: Topics to keep, each with a name and optionally partitions, replicas and a config map.
    type: array
    default: []
    trigger: topics
  - name: CPU
    description: The CPU that each broker requests. There is no limit.
    default: 500m
  - name: MEMORY
    description: The memory request and limit of each broker, page cache included.
    default: 2Gi
  - name: HEAP
    description: The Java heap of each broker. Keep it at half of MEMORY or less.
    default: 1g
  - name: STORAGE_SIZE
    description: The size of each broker's claim.
    default: 20Gi
    immutable: true
  - name: STORAGE_CLASS
    description: The class of all claims; the cluster's default if empty.
    default: ""
    immutable: true
  - name: CATCH_UP_SECONDS
    description: How long a broker must answer before it is ready, so that its replicas catch up before the next one restarts.
    type: integer
    default: 15
  - name: SHUTDOWN_SECONDS
    description: How long a broker may take to hand over its partitions and flush its logs.
    type: integer
    default: 120
  - name: NODE_COUNT
    description: The number of metadata nodes, which are ZooKeeper servers or KRaft controllers.
    type: integer
    default: 3
    enum: [1, 3, 5, 7]
    immutable: true
  - name: NODE_CPU
    description: The CPU that each metadata node requests.
    default: 250m
  - name: NODE_MEMORY
    description: The memory request and limit of each metadata node.
    default: 1Gi
  - name: NODE_HEAP
    description: The Java heap of each metadata node.
    default: 512m
  - name: NODE_STORAGE_SIZE
    description: The size of each metadata node's claim.
    default: 5Gi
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
