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
  new_name: price
  old_type: INTEGER
successors:
- table: raw.plans
  column: cents
  successor: price
  type: INTEGER
  expression: '"cents"'
reports:
- name: mrr
  team: finance
  notice_days: 14
  overlap_days: 21
terms:
  notice_days: 14
  overlap_days: 21
starts_on: 2026-03-16
ends_on: 2026-04-06
plan:
  retire: raw-plans-cents-renamed.v1.retire.sql
  expand: raw-plans-cents-renamed.v1.expand.sql
  in_step: Until the retire step, whatever writes the old column must also set price = cents, in the application
    or in a trigger. Running the UPDATE again catches up.
  proven: true
  proof: 'Simulated: after the expand step every report is unchanged, with no model edited.'
transcript: raw-plans-cents-renamed.v1.transcript.json
signatures:
- side: owner
  team: table owner
  signer: agent
  by: agent of table owner
  signed_on: 2026-03-02
  covers: sha256:31ea9ee2bf6465e62316dbd25ca630c168864ad9c558a4ac1471b0d30826ac99
- side: consumer
  team: finance
  signer: agent
  by: agent of mrr
  signed_on: 2026-03-02
  covers: sha256:31ea9ee2bf6465e62316dbd25ca630c168864ad9c558a4ac1471b0d30826ac99
digest: sha256:32454bc4b90c5809ff7050011db80b0847eed16535391964e2dbab9684e4777c
