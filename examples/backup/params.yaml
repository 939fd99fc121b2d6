apiVersion: kadenz.dev/v1
parameters:
  - name: RESTORE_FROM
    description: The file that the restore plan reads. The backup plan logs each file's name.
    default: latest.dump
