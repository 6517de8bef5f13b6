- id: contract-court
  name: Contract Court
  description: Check changed migrations against the dbt reports that read their tables.
  entry: contract-court check
  language: python
  # The hook has an environment of its own, which must be able to read a Postgres source.
  additional_dependencies: [".[postgres]"]
  # SQL, Alembic's revisions, and the forms that are not read, which must not pass unseen.
  files: |
    (?xi)
      (^|/)(migrations?|migrate|changelog)/(.*/)?([^/]*\.(p|pg)?sql|(\d|V\d|R__)[^/]*\.\w+)$
      | (^|/)changelog/.*\.(xml|ya?ml|json)$
      | (^|/)versions/[^/_][^/]*\.py$
  # Files that undo a migration are no part of the change, and nor are documents and data.
  exclude: (?i)(^|[/.])(down|undo|rollback)\.\w+$|(^|/)U[0-9][0-9._]*__[^/]*$|\.(md|txt|rst|csv|conf)$
  # One process, so that the files are also judged as a sequence.
  require_serial: true
