# The gate refuses an edited contract. `negotiate`, `sign` and `rule` write the next version.
format: 1
name: raw-plans-cents-dropped
version: 1
change: 001_change
owner: table owner
effects:
- kind: dropped
  table: raw.plans
  column: cents
  old_type: INTEGER
reports:
- name: mrr
  team: finance
  notice_days: 14
  overlap_days: 21
  approval: human
terms:
  notice_days: 14
  overlap_days: 21
plan:
  retire: raw-plans-cents-dropped.v1.retire.sql
  proven: true
  proof: There is no successor to add. The retire step is the migration that was measured.
transcript: raw-plans-cents-dropped.v1.transcript.json
signatures:
- side: owner
  team: table owner
  signer: agent
  by: agent of table owner
  signed_on: 2026-03-02
  covers: sha256:c5d39a53947d99923487ce268db91e236515b30e5a40c8d34918820b1a3dc6fe
digest: sha256:764244bf504ccc6d3f467fd20fabce791fe031ad9a6b8f1eaace9078727ee2c6
