# The gate refuses an edited contract. `negotiate`, `sign` and `rule` write the next version.
format: 1
name: raw-plans-cents-renamed
version: 2
parent: sha256:32454bc4b90c5809ff7050011db80b0847eed16535391964e2dbab9684e4777c
change: 001_change
owner: platform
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
  notice_days: 20
  overlap_days: 21
  freezes:
  - start: 2026-03-21
    end: 2026-03-24
    reason: Quarter close
terms:
  notice_days: 23
  overlap_days: 21
deadline: 2026-12-31
starts_on: 2026-03-25
ends_on: 2026-04-15
plan:
  retire: raw-plans-cents-renamed.v1.retire.sql
  expand: raw-plans-cents-renamed.v1.expand.sql
  in_step: Until the retire step, whatever writes the old column must also set price = cents, in the application
    or in a trigger. Running the UPDATE again catches up.
  proven: true
  proof: 'Simulated: after the expand step every report is unchanged, with no model edited.'
transcript: raw-plans-cents-renamed.v2.transcript.json
signatures:
- side: owner
  team: platform
  signer: agent
  by: agent of platform
  signed_on: 2026-03-02
  covers: sha256:324bf1426f69ad6e9bc7147560f45f8932b6c89480e0e609bbd81fb7e4b1dfc0
- side: consumer
  team: finance
  signer: agent
  by: agent of mrr
  signed_on: 2026-03-02
  covers: sha256:324bf1426f69ad6e9bc7147560f45f8932b6c89480e0e609bbd81fb7e4b1dfc0
digest: sha256:7816f1aad26f124e1b8bebf16e58cd28f51cfe227fc85bbe2fd8c0dc15b1a690
