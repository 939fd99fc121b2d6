docs:
  - https://github.com/ansible/awx-resource-operator/blob/HEAD/roles/job_runner/tasks/launch_job.yml
  - https://github.com/ansible/awx/blob/HEAD/awx/main/models/unified_jobs.py
kinds:
  # The outcome of the job is in ansibleJobResult. The conditions only cover its launch.
  - names: [AnsibleJob]
    status: required
    rules:
      - when: self.status.ansibleJobResult.status == 'successful'
        verdict: ready
        reason: the job succeeded
      - when: self.status.ansibleJobResult.status in ['failed', 'error', 'canceled']
        verdict: failed
        reason: the job ended without success
      - when: has(self.status)
        verdict: waiting
        reason: the job has not ended
    examples:
      - verdict: waiting
      - verdict: ready
        status: {ansibleJobResult: {status: successful}}
      - verdict: failed
        status: {ansibleJobResult: {status: canceled}}
      - verdict: waiting
        status:
          ansibleJobResult: {status: pending}
          conditions: [{type: Successful, status: 'True'}]
