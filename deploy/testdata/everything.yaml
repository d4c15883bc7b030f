# Sets every value that has no effect by default.
imagePullSecrets: [{name: pull}]
sts:
  endpoint: https://sts.example.com
  maxLiveKeys: 200
  maxLiveKeysCeiling: 900
  autoRevoke: false
autoexpand:
  usageSource: prometheus
  kubeletInsecureTLS: true
  prometheus:
    url: http://prometheus.monitoring:9090
    selector: 'cluster="a: b", env!="#"'
pipeline:
  namespaces: [ci, preview]
store:
  replicas: 3
  class: fast
  helperImage: localhost/platformd:pinned
  endpoint: https://s3.example.com
  pod:
    nodeSelector: {disk: ssd}
backups:
  media:
    bucket: default/media
    to: s3://backups/media
    endpoint: https://s3.offsite.example.com
    region: eu-1
    secretName: offsite
    schedule: "@hourly"
    timeZone: Europe/Berlin
    suspend: true
    lateAfter: 3h
    extraArgs: [--max-delete=80]
    extraEnv: [{name: NO_PROXY, value: .svc}]
    resources: {limits: {memory: 1Gi}}
monitoring:
  serviceMonitor: {enabled: true, labels: {release: monitoring}}
  alerts: {enabled: true, labels: {release: monitoring}}
  dashboard: {enabled: true}
networkPolicy:
  enabled: true
  consumersFrom: [{namespaceSelector: {matchLabels: {heritage: deckhouse}}}]
  metricsFrom: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}]
extraArgs: [--pprof]
extraEnv: [{name: GOMEMLIMIT, value: 400MiB}]
extraVolumes: [{name: ca, configMap: {name: ca}}]
extraVolumeMounts: [{name: ca, mountPath: /ca}]
podLabels: {team: platform}
podAnnotations: {example.com/owner: platform}
priorityClassName: system-cluster-critical
nodeSelector: {kubernetes.io/os: linux}
tolerations: [{key: dedicated, operator: Exists}]
affinity:
  nodeAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
      - {weight: 1, preference: {matchExpressions: [{key: system, operator: Exists}]}}
