# The gate refuses an edited contract. `negotiate`, `sign` and `rule` write the next version.
format: 1
name: raw-plans-cents-renamed
version: 1
change: 001_change
owner: table owner
effects:
- kind: renamed
  table: raw.plans
  column: cents
  new_name: amount
  old_type: INTEGER
- kind: retyped
  table: raw.plans
  column: cents
  old_type: INTEGER
  new_type: DOUBLE
- kind: rescaled
  table: raw.plans
  column: cents
  old_type: INTEGER
  factor: 0.01
  statements: sha256:94f277f585ec45bc6e64ae6793670694c4d0be2b59fe30e3c842a0303da58652
successors:
- table: raw.plans
  column: cents
  successor: amount
  type: DOUBLE
  expression: CAST("cents" / 100.0 AS DOUBLE)
reports:
- name: mrr
  team: finance
  notice_days: 14
  overlap_days: 21
  numbers_move: true
terms:
  notice_days: 14
  overlap_days: 21
  view: true
starts_on: 2026-03-16
ends_on: 2026-04-06
plan:
  retire: raw-plans-cents-renamed.v1.retire.sql
  expand: raw-plans-cents-renamed.v1.expand.sql
  in_step: The view works the old column out from its successor, so the two can't drift. Until the retire step,
    writers use the table whose name ends in _next.
  proven: true
  proof: 'Simulated: after the expand step every report is unchanged, with no model edited.'
transcript: raw-plans-cents-renamed.v1.transcript.json
signatures:
- side: owner
  team: table owner
  signer: agent
  by: agent of table owner
  signed_on: 2026-03-02
  covers: sha256:8345bf9b919252e8067b304884a98d23c163d627b0179cfbd927260ce1290205
- side: consumer
  team: finance
  signer: agent
  by: agent of mrr
  signed_on: 2026-03-02
  covers: sha256:8345bf9b919252e8067b304884a98d23c163d627b0179cfbd927260ce1290205
digest: sha256:f18f94ff2cfb59ab8ca7c16a189baa9812cde0cb8860de0d6a3e9d6313d419b3
