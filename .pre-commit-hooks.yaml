- id: contract-court
  name: Contract Court
  description: Check changed migrations against the dbt reports that read their tables.
  entry: contract-court check
  language: python
  files: (?i)(^|/)(migrations?|changelog)/.*\.sql$|(^|/)versions/[^/_][^/]*\.py$
  # Files that undo a migration are no part of the change.
  exclude: (?i)(^|[/.])(down|undo|rollback)\.sql$|(^|/)U[0-9][0-9._]*__[^/]*\.sql$
  # One process, so that the files are also judged as a sequence.
  require_serial: true
