apiVersion: kadenz.dev/v1
name: ledger
description: A PostgreSQL database, with plans that back it up and restore it.
operatorVersion: 1.0.0

dependencies:
  - name: database
    package: ./postgres

outputs:
  - name: host
    value: "{{Deps.database.host}}"

tasks:
  - name: archive
    kind: Apply
    spec:
      resources: [archive.yaml.hbs]
  - name: backup
    kind: Apply
    spec:
      resources: [backup.yaml.hbs]
  - name: restore
    kind: Apply
    spec:
      resources: [restore.yaml.hbs]

plans:
  deploy:
    strategy: serial
    phases:
      - name: deploy
        strategy: serial
        steps:
          - name: archive
            tasks: [archive]
  backup:
    strategy: serial
    phases:
      - name: backup
        strategy: serial
        steps:
          - name: backup
            tasks: [backup]
  restore:
    strategy: serial
    phases:
      - name: restore
        strategy: serial
        steps:
          - name: restore
            tasks: [restore]
