# Installs platformd with Argo CD, from the registry that `make release` pushed to.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: platformd, namespace: argocd}
spec:
  project: default
  source:
    repoURL: registry.example.com/team/charts
    chart: platformd
    targetRevision: 0.2.0
    helm:
      valuesObject:
        # The chart's namespace carries the annotations that keep it from being pruned.
        createNamespace: true
        log: {format: json}
  destination:
    server: https://kubernetes.default.svc
    namespace: platformd-system
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    syncOptions: [ServerSideApply=true]
