apiVersion: kadenz.dev/v1
name: postgres
description: One PostgreSQL server with a generated password.
operatorVersion: 1.0.0

outputs:
  - name: host
    value: "{{Name}}.{{Namespace}}.svc"
  - name: credentials
    description: The name of the Secret that holds the key `password`.
    value: "{{Name}}-auth"

tasks:
  - name: password
    kind: Apply
    spec:
      resources: [password.yaml.hbs]
  - name: server
    kind: Apply
    spec:
      resources: [server.yaml.hbs]

plans:
  deploy:
    strategy: serial
    phases:
      - name: deploy
        strategy: serial
        steps:
          - name: password
            tasks: [password]
          - name: server
            tasks: [server]
  # Updates and upgrades leave the password alone.
  update:
    strategy: serial
    phases:
      - name: update
        strategy: serial
        steps:
          - name: server
            tasks: [server]
