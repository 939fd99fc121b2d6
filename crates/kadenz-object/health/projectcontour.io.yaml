docs:
  - https://github.com/projectcontour/contour/blob/HEAD/apis/projectcontour/v1/tlscertificatedelegation.go
  - https://github.com/projectcontour/contour/blob/HEAD/apis/projectcontour/v1alpha1/contourdeployment.go
  - https://github.com/projectcontour/contour/blob/HEAD/internal/status/cache.go
kinds:
  # Settings that Contour reads without writing the conditions that their CRDs have.
  - names: [TLSCertificateDelegation, ContourConfiguration, ContourDeployment]
    status: optional
    examples:
      - verdict: ready
