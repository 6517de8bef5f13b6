# Read by `dagster dev` when DAGSTER_HOME is not set. `contract-court ui` writes the same settings.
telemetry:
  enabled: false
nux:
  enabled: false
concurrency:
  runs:
    max_concurrent_runs: 2
