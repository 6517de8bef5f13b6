sources:
  - name: raw
    meta: {owner: shop}
    tables:
      - name: app_customers
      - name: app_orders
