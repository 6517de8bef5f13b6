# The gate refuses an edited contract. `negotiate`, `sign` and `rule` write the next version.
format: 1
name: raw-plans-cents-rescaled
version: 3
parent: sha256:8679b028020b700d382f6855c09901078c76e99957ed307bd84f88713bf93e03
change: 001_change
owner: table owner
effects:
- kind: rescaled
  table: raw.plans
  column: cents
  old_type: INTEGER
  factor: 2.0
  statements: sha256:03328f149545f5f9f6f315aaae811f1cc1127f191687a8d3dc421fd764191ef2
successors:
- table: raw.plans
  column: cents
  successor: cents_v2
  type: INTEGER
  expression: CAST("cents" * 2 AS INT)
reports:
- name: mrr
  team: finance
  notice_days: 14
  overlap_days: 21
  approval: human
  numbers_move: true
terms:
  notice_days: 14
  overlap_days: 21
starts_on: 2026-03-17
ends_on: 2026-04-07
plan:
  retire: raw-plans-cents-rescaled.v1.retire.sql
  expand: raw-plans-cents-rescaled.v1.expand.sql
  in_step: Until the retire step, whatever writes the old column must also set cents_v2 = CAST(cents * 2 AS INT),
    in the application or in a trigger. Running the UPDATE again catches up.
  proven: true
  proof: 'Simulated: after the expand step every report is unchanged, with no model edited. Once that step has shipped,
    `git apply` raw-plans-cents-rescaled.v1.remedy.diff to read cents_v2 and keep the numbers.'
  remedy: raw-plans-cents-rescaled.v1.remedy.diff
transcript: raw-plans-cents-rescaled.v1.transcript.json
signatures:
- side: owner
  team: table owner
  signer: agent
  by: agent of table owner
  signed_on: 2026-03-02
  covers: sha256:fb0b4ad6c294d1b6b7c1c5ebc651a375c6e2b0d7b553348498458355091e4508
- side: consumer
  team: finance
  signer: person
  by: the controller
  signed_on: 2026-03-03
  covers: sha256:fb0b4ad6c294d1b6b7c1c5ebc651a375c6e2b0d7b553348498458355091e4508
acceptances:
- team: finance
  by: the controller
  reports:
  - mrr
  signed_on: 2026-03-04
  covers: sha256:1f13d2a689a1f8cd35d1413127c521e39752f76a5903ac512f88b188cf6f751d
  reason: 'Agreed at the close: ✓'
digest: sha256:be22310c71fde2cdb5fe36d03b53f1411a395b1da95aaad8b6e59ed49ad16652
