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
starts_on: 2026-03-16
ends_on: 2026-04-06
plan:
  retire: raw-plans-cents-renamed.v1.retire.sql
  expand: raw-plans-cents-renamed.v1.expand.sql
  in_step: Until the retire step, whatever writes the old column must also set amount = CAST(cents / 100.0 AS DOUBLE),
    in the application or in a trigger. Running the UPDATE again catches up.
  proven: true
  proof: 'Simulated: after the expand step every report is unchanged, with no model edited.'
transcript: raw-plans-cents-renamed.v1.transcript.json
signatures:
- side: owner
  team: table owner
  signer: agent
  by: agent of table owner
  signed_on: 2026-03-02
  covers: sha256:734b707178827d65a5604efaaac61bec9d62f5882a143ad68b54dd2bfa3730de
- side: consumer
  team: finance
  signer: agent
  by: agent of mrr
  signed_on: 2026-03-02
  covers: sha256:734b707178827d65a5604efaaac61bec9d62f5882a143ad68b54dd2bfa3730de
digest: sha256:29e7c9cc4204038721b4505612bcfbad7c65f58cf81c9624441a75da5202f980
