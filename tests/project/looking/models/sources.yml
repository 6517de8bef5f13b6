sources:
  - name: raw
    tables: [{name: sales}, {name: refunds}]
