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
terms:
  notice_days: 0
  overlap_days: 0
transcript: raw-plans-cents-dropped.v1.transcript.json
ruling:
  decision: reject
  by: the CTO
  reason: Not now
  signed_on: 2026-03-02
  covers: sha256:d676ce48c5825e1004e5948a556c85fcab7d7ad3e088c4605394e2df65a0c96f
digest: sha256:5cf8674e1d7172f20dd2f3a3352f05dfae6b38acf2196b3a63c3211bbae47b19
