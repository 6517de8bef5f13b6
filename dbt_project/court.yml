# Teams and their refresh cycles come from dbt: see models/marts/marts.yml.
migrations: migrations

owner:
  name: platform

changes:
  # The card processor's audit leaves no time for notice or an overlap.
  006_purge_card_bin:
    max_notice_days: 2
    max_overlap_days: 0
