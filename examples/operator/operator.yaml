apiVersion: kadenz.dev/v1
name: banners
description: A small operator, and one of its custom resources.
operatorVersion: 1.0.0

dependencies:
  # The CRD and the operator are ready before the Banner is made, and stay until it is gone.
  - name: controller
    manifests: ./controller

health:
  - apiVersion: examples.kadenz.dev/v1
    kind: Banner
    ready: >-
      self.spec.draft ||
      (self.status.observedGeneration == self.metadata.generation && self.status.phase == 'Published')
    failed: self.status.observedGeneration == self.metadata.generation && self.status.phase == 'Rejected'

tasks:
  - name: banner
    kind: Apply
    spec:
      resources: [banner.yaml.hbs]

plans:
  deploy:
    strategy: serial
    phases:
      - name: deploy
        strategy: serial
        steps:
          - name: banner
            tasks: [banner]
