apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: banners.examples.kadenz.dev
spec:
  group: examples.kadenz.dev
  scope: Namespaced
  names:
    kind: Banner
    plural: banners
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Phase, type: string, jsonPath: .status.phase}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [text]
              properties:
                text: {type: string}
                draft: {type: boolean, default: false}
            status:
              type: object
              properties:
                phase: {type: string, enum: [Published, Rejected]}
                observedGeneration: {type: integer}
