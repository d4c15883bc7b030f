version: "2"

run:
  build-tags: [bench, e2e, long]

linters:
  default: standard
  enable:
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - forbidigo
    - misspell
    - nolintlint
    - unconvert
    - usestdlibvars
  settings:
    forbidigo:
      forbid:
        - {pattern: '^time\.(Now|Since|Until|Sleep|After|AfterFunc|Tick|NewTimer|NewTicker)$', msg: a decision takes the time as an input}
    nolintlint:
      require-explanation: true
      require-specific: true
    # Code outside tests keeps to these lines. In each rule the longest matching prefix decides.
    depguard:
      rules:
        everywhere:
          deny:
            - {pkg: sigs.k8s.io/controller-runtime, desc: controllers use client-go and shared/loop}
        bucket:
          list-mode: lax
          files: ["${base-path}/bucket/**", "!$test"]
          allow: &apis
            - github.com/platformd/platformd/autoexpand/v1alpha1
            - github.com/platformd/platformd/bucket/store/v1alpha1
            - github.com/platformd/platformd/bucket/v1alpha1
            - github.com/platformd/platformd/pipeline/v1alpha1
          deny:
            - &autoexpand {pkg: github.com/platformd/platformd/autoexpand, desc: import only another part's v1alpha1}
            - &pipeline {pkg: github.com/platformd/platformd/pipeline, desc: import only another part's v1alpha1}
            - &sts {pkg: github.com/platformd/platformd/sts, desc: import only another part's v1alpha1}
        shared:
          list-mode: lax
          files: ["${base-path}/shared/**", "!$test"]
          allow: *apis
          deny:
            - &bucket {pkg: github.com/platformd/platformd/bucket, desc: import only another part's v1alpha1}
            - *autoexpand
            - *pipeline
            - *sts
        sts:
          list-mode: lax
          files: ["${base-path}/sts/**", "!$test"]
          allow: *apis
          deny: [*autoexpand, *bucket, *pipeline]
        autoexpand:
          list-mode: lax
          files: ["${base-path}/autoexpand/**", "!$test"]
          allow: *apis
          deny: [*bucket, *pipeline, *sts]
        pipeline:
          list-mode: lax
          files: ["${base-path}/pipeline/**", "!$test"]
          allow: *apis
          deny: [*autoexpand, *bucket, *sts]
        decisions:
          list-mode: lax
          files:
            - "${base-path}/bucket/internal/**"
            - "${base-path}/pipeline/internal/{lifecycle,manifest,readiness,scheduler,takeover,threeway}/**"
            - "!$test"
          allow: [k8s.io/client-go/kubernetes/scheme, k8s.io/client-go/tools/cache]
          deny:
            - {pkg: k8s.io/client-go, desc: a decision calls nothing; gather its input in the controller}
            - {pkg: github.com/platformd/platformd/shared/kube, desc: a decision calls nothing; gather its input in the controller}
        library:
          list-mode: lax
          files: ["${base-path}/pipeline/**", "!${base-path}/pipeline/controller/**", "!$test"]
          deny:
            - {pkg: github.com/aws, desc: users of the library should not have to build the AWS SDK}
            - {pkg: github.com/spf13/cobra, desc: users of the library should not have to build cobra}
            - {pkg: github.com/platformd/platformd/shared/cli, desc: it brings in cobra}
  exclusions:
    presets: [std-error-handling]
    rules:
      - linters: [forbidigo]
        path-except: ^(bucket/internal|pipeline/internal/(lifecycle|manifest|readiness|scheduler|takeover|threeway))/
      - linters: [forbidigo]
        path: _test\.go$
      # The agent is a server. Its decisions are in replay.go and resume.go.
      - linters: [forbidigo]
        path: ^bucket/internal/agent/

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
