docs:
  - https://github.com/solo-io/solo-kit/blob/HEAD/api/v1/status.proto
  - https://github.com/solo-io/solo-kit/blob/HEAD/pkg/utils/statusutils/client.go
  - https://github.com/solo-io/gloo/blob/HEAD/projects/gateway/pkg/translator/translator.go
kinds:
  # Each Gloo installation reports under its namespace in status.statuses; older releases write one
  # state. A state is a name or its number: 0 Pending, 1 Accepted, 2 Rejected, 3 Warning.
  - names: [VirtualService, Gateway]
    status: required
    rules:
      - when: >-
          size(self.status.statuses) > 0 && self.status.statuses.all(ns,
          string(self.status.statuses[ns].state) in ['1', 'Accepted'])
        verdict: ready
        reason: it is accepted
      - when: size(self.status.statuses) > 0
        verdict: waiting
        reason: it is pending, rejected or partly invalid
      - when: string(self.status.state) == '1'
        verdict: ready
        reason: it is accepted
      - when: string(self.status.state) in ['0', '2', '3']
        verdict: waiting
        reason: it is pending, rejected or partly invalid
    examples:
      - verdict: waiting
      - verdict: ready
        status: {statuses: {edge: {state: Accepted}, mesh: {state: 1}}}
      - verdict: waiting
        status: {statuses: {edge: {state: Accepted}, mesh: {state: Warning}}}
      - verdict: ready
        status: {state: 1}
      - verdict: waiting
        status: {state: 2}
  # The same status. These take effect only through another object, so silence holds nothing up.
  - names: [RouteTable, RouteOption, VirtualHostOption, MatchableHttpGateway, MatchableTcpGateway]
    status: optional
    rules:
      - when: >-
          size(self.status.statuses) > 0 && self.status.statuses.all(ns,
          string(self.status.statuses[ns].state) in ['1', 'Accepted'])
        verdict: ready
        reason: it is accepted
      - when: size(self.status.statuses) > 0
        verdict: waiting
        reason: it is pending, rejected or partly invalid
      - when: string(self.status.state) == '1'
        verdict: ready
        reason: it is accepted
      - when: string(self.status.state) in ['0', '2', '3']
        verdict: waiting
        reason: it is pending, rejected or partly invalid
    examples:
      - verdict: ready
      - verdict: ready
        status: {statuses: {edge: {state: Accepted}, mesh: {state: 1}}}
      - verdict: waiting
        status: {statuses: {edge: {state: Accepted}, mesh: {state: Warning}}}
      - verdict: ready
        status: {state: 1}
      - verdict: waiting
        status: {state: 2}
