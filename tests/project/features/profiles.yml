features:
  target: dev
  outputs:
    dev:
      type: duckdb
      path: "{{ env_var('FEATURES_DATABASE', 'features.duckdb') }}"
      settings:
        TimeZone: Europe/Oslo
