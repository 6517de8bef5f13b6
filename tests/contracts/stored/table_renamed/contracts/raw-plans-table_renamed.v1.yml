# The gate refuses an edited contract. `negotiate`, `sign` and `rule` write the next version.
format: 1
name: raw-plans-table_renamed
version: 1
change: 001_change
owner: table owner
effects:
- kind: table_renamed
  table: raw.plans
  new_name: raw.tiers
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
  retire: raw-plans-table_renamed.v1.retire.sql
  proven: true
  proof: There is no successor to add. The retire step is the migration that was measured.
transcript: raw-plans-table_renamed.v1.transcript.json
signatures:
- side: owner
  team: table owner
  signer: agent
  by: agent of table owner
  signed_on: 2026-03-02
  covers: sha256:ec9c3aa0c24c373956aca0a811b953d383696e08e3e51353591b30451358f073
- side: consumer
  team: finance
  signer: agent
  by: agent of mrr
  signed_on: 2026-03-02
  covers: sha256:ec9c3aa0c24c373956aca0a811b953d383696e08e3e51353591b30451358f073
digest: sha256:44fc0ba56c8b0bac94320e2272b08f90e201f4b4a3e6d51481161e7b07c680c2
