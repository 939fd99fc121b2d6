docs:
  - https://github.com/rook/rook/blob/HEAD/pkg/apis/ceph.rook.io/v1/types.go
  - https://github.com/rook/rook/blob/HEAD/pkg/operator/ceph/controller/controller_utils.go
  - https://rook.github.io/docs/rook/latest/Upgrade/health-verification/
  - https://github.com/ceph/ceph/blob/HEAD/doc/rados/operations/health-checks.rst
kinds:
  # The phase covers the operator's work and status.ceph covers Ceph itself. Rook goes on under
  # HEALTH_WARN, which can last, so a warning waits only if daemons are down or data is unavailable.
  - names: [CephCluster]
    status: required
    rules:
      - when: self.status.ceph.health == 'HEALTH_ERR'
        verdict: waiting
        reason: ceph reports HEALTH_ERR
      - when: "['MON_DOWN', 'OSD_DOWN', 'PG_AVAILABILITY'].exists(check, check in self.status.ceph.details)"
        verdict: waiting
        reason: ceph reports daemons that are down or data that is unavailable
      - when: self.status.phase in ['Ready', 'Connected']
        verdict: ready
        reason: the cluster is up
      - when: has(self.status.phase)
        verdict: waiting
        reason: the operator has not finished configuring the cluster
    examples:
      - verdict: waiting
      - verdict: waiting
        status: {phase: Ready, ceph: {health: HEALTH_ERR}}
      - verdict: waiting
        status: {phase: Ready, ceph: {health: HEALTH_WARN, details: {PG_AVAILABILITY: {severity: HEALTH_WARN}}}}
      - verdict: ready
        status: {phase: Ready, ceph: {health: HEALTH_WARN, details: {POOL_NO_REDUNDANCY: {severity: HEALTH_WARN}}}}
      - verdict: waiting
        status:
          phase: Progressing
          conditions: [{type: Ready, status: 'True'}]
  # The operator always writes a phase, and Connected is a good one.
  - names: [CephObjectStore, CephObjectStoreUser, CephBlockPool, CephFilesystem]
    status: required
    rules:
      - when: self.status.phase == 'Connected'
        verdict: ready
        reason: it is connected
    examples:
      - verdict: waiting
      - verdict: waiting
        status: {phase: Failure}
      - verdict: ready
        status: {phase: Connected}
      - verdict: ready
        status: {phase: Ready}
