# The gate refuses an edited contract. `negotiate`, `sign` and `rule` write the next version.
format: 1
name: raw-plans-rows_removed
version: 2
parent: sha256:a9c1367b50ec743c75bec0610c8c767fbb636c38a242ff5b449e51ce428db163
change: 001_change
owner: table owner
effects:
- kind: rows_removed
  table: raw.plans
  statements: sha256:54cf6a5447e9455ea13d27a352e1b7f4a088589f5f91ab1d02876cb575ee33c2
reports:
- name: mrr
  team: finance
  notice_days: 14
  overlap_days: 21
  numbers_move: true
terms:
  notice_days: 14
  overlap_days: 21
starts_on: 2026-03-16
ends_on: 2026-04-06
plan:
  retire: raw-plans-rows_removed.v1.retire.sql
  proven: true
  proof: There is no successor to add. The retire step is the migration that was measured.
transcript: raw-plans-rows_removed.v1.transcript.json
signatures:
- side: owner
  team: table owner
  signer: agent
  by: agent of table owner
  signed_on: 2026-03-02
  covers: sha256:dd4013ab5e2071a1252872dbce3ba341af877d7111941c8708047213d65afccc
- side: consumer
  team: finance
  signer: agent
  by: agent of mrr
  signed_on: 2026-03-02
  covers: sha256:dd4013ab5e2071a1252872dbce3ba341af877d7111941c8708047213d65afccc
acceptances:
- team: finance
  by: the controller
  reports:
  - mrr
  signed_on: 2026-03-02
  covers: sha256:732363dbf3de06a3a3cdc1bc793091d198c3c3668ea7aeef53b911cccf388f6d
digest: sha256:f607bcae2456f89749d366732cb6807f9670ec88241a37c9f08cf3c59ea8ce71
