models:
  - name: stg_customers
    description: One row per customer account.
    columns:
      - name: customer_id
        data_tests: [unique, not_null]

  - name: stg_plans
    description: One row per plan on the price list.
    columns:
      - name: plan_id
        data_tests: [unique]

  - name: stg_subscriptions
    description: One row per subscription, with its monthly price in dollars.
    columns:
      - name: subscription_id
        data_tests: [unique, not_null]
      - name: customer_id
        data_tests:
          - relationships:
              arguments:
                to: ref('stg_customers')
                field: customer_id
      - name: monthly_amount
        data_tests: [not_null]

  - name: stg_transactions
    description: One row per attempt to charge a card, in dollars.
    columns:
      - name: transaction_id
        data_tests: [unique]
      - name: status
        data_tests:
          - accepted_values:
              arguments:
                values: [paid, declined]

  - name: stg_usage
    description: One row per customer and month.
    columns:
      - name: storage_gb
        data_tests: [not_null]

  - name: stg_tickets
    description: One row per support ticket.
    columns:
      - name: ticket_id
        data_tests: [unique]

  - name: stg_refunds
    description: One row per refund, in dollars. Each run adds to the stored rows.
