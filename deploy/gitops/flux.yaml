# Installs platformd with Flux, from the registry that `make release` pushed to.
apiVersion: v1
kind: Namespace
metadata:
  name: platformd-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
  annotations:
    # The store's claims and its root secret live here.
    kustomize.toolkit.fluxcd.io/prune: disabled
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: OCIRepository
metadata: {name: platformd, namespace: platformd-system}
spec:
  interval: 1h
  url: oci://registry.example.com/team/charts/platformd
  ref: {tag: 0.2.0}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: platformd, namespace: platformd-system}
spec:
  interval: 10m
  chartRef: {kind: OCIRepository, name: platformd}
  values:
    log: {format: json}
