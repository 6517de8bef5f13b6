# One model for each way of using dbt that the loader has to understand.
name: features
profile: features
target-path: built
packages-install-path: packages
flags:
  send_anonymous_usage_stats: false
on-run-start:
  - "create or replace macro dollars(cents) as cents / 100"
  - "create table if not exists main.audit (model varchar)"
  - "create table if not exists main.unknown_to_dbt as select 1 as id"
models:
  features:
    +materialized: table
