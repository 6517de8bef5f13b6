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
reports:
- name: mrr
  team: finance
  notice_days: 14
  overlap_days: 21
terms:
  notice_days: 2
  overlap_days: 0
starts_on: 2026-03-04
ends_on: 2026-03-04
plan:
  retire: raw-plans-cents-renamed.v1.retire.sql
  proven: true
  proof: There is no successor to add. The retire step is the migration that was measured.
transcript: raw-plans-cents-renamed.v1.transcript.json
ruling:
  decision: impose
  by: the CTO
  reason: Audit
  signed_on: 2026-03-02
  covers: sha256:c1dc36adc8447c6efa3ddeadedbf6346e1721735e0f0b169225c76210672a3c8
digest: sha256:d1caf914fad1cac6fa69274b35c96aa8990848eead47fcba2d0d83417c797ee3
