docs:
  - https://github.com/kubernetes-sigs/external-dns/blob/HEAD/apis/v1alpha1/dnsendpoint.go
kinds:
  # Records that external-dns is set up not to publish never become Ready.
  - names: [DNSEndpoint]
    rules:
      - when: self.status.conditions.exists(c, c.type == 'Ready' && c.reason in ['DryRun', 'Filtered'])
        verdict: idle
        reason: it is held back by a dry run or a filter
    examples:
      - verdict: idle
        status:
          conditions: [{type: Ready, status: 'False', reason: DryRun}]
