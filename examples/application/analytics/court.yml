migrations: ../shop/migrations/versions
dialect: postgres

# The shop's database is read through CONTRACT_COURT_APPLICATION_URL.
application:
  loader: dlt
  tables:
    "public.*": "raw.app_{table}"
