# A report's team is its meta.owner, else the owner of its group.
groups:
  - name: accounts
    owner:
      name: customer_success

models:
  - name: mrr
    description: Monthly recurring revenue in dollars, at each month's end.
    config:
      meta: {owner: finance, refresh_days: 7}
    columns:
      - name: month_start
        data_tests: [unique, not_null]
      - name: mrr
        data_tests: [not_null]

  - name: cash_collected
    description: Card payments that went through, by month.
    config:
      meta: {owner: finance, refresh_days: 7}
    columns:
      - name: cash_collected
        data_tests: [not_null]

  - name: card_declines
    description: Declined charges by the card's issuer.
    config:
      meta: {owner: finance, refresh_days: 7}

  - name: refunds_by_month
    description: Money paid back to customers, by month.
    config:
      meta: {owner: finance, refresh_days: 7}
    columns:
      - name: month_start
        data_tests: [unique]

  - name: revenue_by_plan
    description: Today's seats and recurring revenue on each plan.
    config:
      meta: {owner: growth, refresh_days: 1}
    columns:
      - name: plan_name
        data_tests: [unique]

  - name: signups
    description: New customers by month.
    config:
      meta: {owner: growth, refresh_days: 1}

  - name: customers_by_country
    description: Where the customers are.
    config:
      meta: {owner: growth, refresh_days: 1}
    columns:
      - name: country
        data_tests: [not_null]

  - name: storage_by_account
    description: Each account's peak use.
    config:
      group: accounts
      meta: {refresh_days: 3}

  - name: account_health
    description: Use and support load, for account reviews.
    config:
      group: accounts
      meta: {refresh_days: 3}
    columns:
      - name: customer_id
        data_tests: [unique]

  - name: board_summary
    description: The monthly figures that the board reads.
    config:
      meta: {owner: leadership, refresh_days: 14}
    columns:
      - name: month_start
        data_tests: [unique]

exposures:
  - name: board_deck
    type: dashboard
    description: The slides for the board's meetings.
    owner:
      name: leadership
    depends_on:
      - ref('board_summary')
