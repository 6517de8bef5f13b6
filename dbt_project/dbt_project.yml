name: subscription_business
profile: subscription_business

flags:
  send_anonymous_usage_stats: false

# The seeds stand in for the application's tables, which the migrations change.
seeds:
  subscription_business:
    +schema: raw
    +meta:
      owner: platform
    usage_readings:
      +column_types:
        storage_gb: decimal(8, 2)

models:
  subscription_business:
    staging:
      +materialized: view
    marts:
      +materialized: table
