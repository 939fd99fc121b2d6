apiVersion: kadenz.dev/v1
parameters:
  - name: TEXT
    description: What the banner says. The operator rejects more than 80 characters.
    default: Maintenance on Sunday
  - name: DRAFT
    description: The operator leaves a draft alone, so a draft is healthy as it is.
    type: boolean
    default: true
