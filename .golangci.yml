version: "2"

run:
  build-tags: [e2e]
  allow-serial-runners: true

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck and unused
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - makezero
    - misspell
    - nilnesserr
    - nolintlint
    - reassign
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    depguard:
      rules:
        binary-size:
          deny:
            - pkg: k8s.io/client-go/kubernetes
              desc: the clientset adds about 50 MB to every user's program; use the dynamic client
            - pkg: k8s.io/client-go/informers
              desc: it imports the clientset; use tools/cache
        no-pulumi:
          files:
            - "**/servicedeploy/rollout/*.go"
            - "**/servicedeploy/suspend/*.go"
            - "**/servicedeploy/syncer/*.go"
            - "!$test"
          deny:
            - pkg: github.com/pulumi
              desc: programs without Pulumi import this package
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: context-as-argument
          arguments: [{ allowTypesBefore: "*testing.T,testing.TB" }]
        - name: error-naming
        - name: error-return
        - name: exported
          arguments: [disableStutteringCheck]
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: unexported-return
        - name: var-naming
  exclusions:
    presets: [std-error-handling]
    rules:
      - path: (^|/)(internal|test)/
        linters: [revive]
        text: "^exported:"

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
