image:
  # `make release` sets this to the registry that it pushes to.
  repository: localhost/platformd
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
# For the daemon's pods and the store's.
imagePullSecrets: []

replicas: 2

log:
  # text or json
  format: text
  # debug, info, warn or error
  level: info

# Each of the four parts brings its own CRDs, admission policies and rights.
bucket:
  enabled: true

sts:
  enabled: true
  # The URL that consumers are given. Empty means the Service system-s3-sts.
  endpoint: ""
  maxLiveKeys: 50
  # The highest limit that a SystemBucket's annotation platformd.dev/max-live-keys may set.
  maxLiveKeysCeiling: 500
  # Revokes the keys of an account that loses its grant or is deleted. The daemon then watches all
  # ServiceAccounts, roles and bindings.
  autoRevoke: true

autoexpand:
  enabled: true
  # kubelet, prometheus or proxy. proxy grants nodes/proxy, which can run commands in any container.
  usageSource: kubelet
  usageInterval: 30s
  # Skips the check of kubelets' certificates, which kubeadm and kind leave self-signed.
  kubeletInsecureTLS: false
  prometheus:
    url: ""
    # Label matchers that pick this cluster's series, such as cluster="prod".
    selector: ""
  # Adds policies to Kubernetes's roles view, edit and admin. Whoever may write one can grow any claim of its namespace.
  aggregateRoles: false

pipeline:
  enabled: true
  # The namespaces whose Runs the daemon drives. Empty means all.
  namespaces: []
  # Adds Runs to Kubernetes's roles view, edit and admin.
  aggregateRoles: false

# The Garage cluster that the bucket part runs.
store:
  # 1 or 3. Changing it moves the data; on the way back to 1, writes pause.
  replicas: 1
  # Whether replicas must be on different nodes: required or preferred.
  spread: required
  # Empty means the default StorageClass at first start. Changing it moves the data.
  class: ""
  image: dxflrs/garage:v2.2.0
  # Where store pods copy the platformd binary from. Empty means the daemon's image, so that an
  # upgrade restarts them; pin it to choose that moment yourself.
  helperImage: ""
  # The S3 URL that consumers are given. Empty means the Service system-s3.
  endpoint: ""
  # Room on each volume beyond what the buckets need.
  reserve: 2Gi
  # Volume sizes are multiples of this.
  step: 5Gi
  # No volume grows past this.
  maxSize: 1Ti
  # Writes are refused when they would leave less than this free.
  floor: 1Gi
  # How long one of three replicas waits for another before it turns to the third. Raise it if
  # writes fail with 503 on slow disks.
  rpcTimeout: 4s
  # How long a member whose volume cannot follow it waits for a dead or cordoned node before it is
  # replaced. 0 is never.
  replaceAfter: 30m
  # How long writes may pause while three replicas become one. Changing it tries again.
  shrinkTimeout: 10m
  # How long a resize may stand still before its member is restarted, or moved to a larger volume.
  resizeWait: 15m
  # How often each replica reads and checks all of its blocks; at most 336h.
  scrubInterval: 168h
  # How often each replica takes a snapshot of its metadata.
  snapshotInterval: 6h
  # Leaves the pods' user and group for the cluster to assign. OpenShift needs this; elsewhere pods
  # would not start with it.
  assignedUser: false
  # Any of labels, annotations, resources, nodeSelector, nodeAffinity, tolerations, topologyKey,
  # priorityClassName, imagePullSecrets and securityContext. Without resources, a pod requests
  # 100m of CPU and 256Mi of memory.
  pod: {}

# Backups on a schedule, by a name of up to 35 characters. Each is a CronJob that runs `platformd bucket backup`.
backups: {}
#  media:
#    # The SystemBucket, as NAMESPACE/NAME. Its namespace must exist.
#    bucket: shop/media
#    to: s3://backups/media
#    # The other service. For AWS give only the region.
#    endpoint: https://s3.example.com
#    region: ""
#    # A Secret in platformd's namespace with BACKUP_ACCESS_KEY_ID and BACKUP_SECRET_ACCESS_KEY, and if
#    # need be BACKUP_SESSION_TOKEN and BACKUP_CA_CERT.
#    secretName: offsite
#    schedule: "0 3 * * *"
#    timeZone: ""
#    suspend: false
#    # The backup is late when it has not succeeded for this long.
#    lateAfter: 36h
#    # More flags, such as --max-delete=80, and variables, such as HTTPS_PROXY.
#    extraArgs: []
#    extraEnv: []
#    resources: {requests: {cpu: 100m, memory: 256Mi}}

monitoring:
  # The first two need the Prometheus Operator's CRDs. Give them the labels that your Prometheus selects.
  serviceMonitor:
    enabled: false
    interval: 30s
    labels: {}
  alerts:
    enabled: false
    labels: {}
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard:
    enabled: false
    labels: {grafana_dashboard: "1"}

networkPolicy:
  enabled: false
  # NetworkPolicy peers that may reach S3 and STS, and the metrics. Empty means anyone.
  consumersFrom: []
  metricsFrom: []

# More flags of `platformd run`, and the variables and files that they need.
extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

resources:
  requests: {cpu: 50m, memory: 128Mi}
  limits: {memory: 512Mi}
podSecurityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
podLabels: {}
podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}

# Renders the namespace too. This is for `helm template`: `helm install` needs it to exist already.
createNamespace: false
