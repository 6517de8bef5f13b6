# The application's tables. Here the seeds fill them, which dbt can't know, so each staging model names its seed in
# a depends_on comment and `dbt build` loads the seed first.
sources:
  - name: app
    schema: raw
    config:
      meta: {owner: platform}
    tables:
      - name: customers
      - name: plans
      - name: refunds
      - name: subscriptions
      - name: support_tickets
      - name: transactions
      - name: usage_readings
