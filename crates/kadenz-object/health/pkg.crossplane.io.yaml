docs:
  - https://github.com/crossplane/crossplane/blob/HEAD/apis/pkg/v1/conditions.go
kinds:
  # A package has no Ready, and can be Installed before anything is known of its health.
  - names: [Provider, Configuration, Function]
    awaits: [Installed, Healthy]
    examples:
      - verdict: waiting
        status:
          conditions: [{type: Installed, status: 'True'}]
      - verdict: ready
        status:
          conditions: [{type: Installed, status: 'True'}, {type: Healthy, status: 'True'}]
  # Settings that packages refer to.
  - names: [DeploymentRuntimeConfig, ControllerConfig, ImageConfig]
    status: optional
    examples:
      - verdict: ready
