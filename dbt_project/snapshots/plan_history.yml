snapshots:
  - name: plan_history
    description: Each name that a plan has had.
    relation: ref('stg_plans')
    config:
      unique_key: plan_id
      strategy: timestamp
      updated_at: updated_at
      meta: {owner: growth, refresh_days: 1}
