apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namePrefix: pull-
resources:
  - cronjob.yaml
configMapGenerator:
  - name: check
    literals:
      - URL=http://pull:8080/v2/
