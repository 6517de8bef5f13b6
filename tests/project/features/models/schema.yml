version: 2
sources:
  - name: files
    meta:
      owner: treasury
      external_location: "data/{name}.csv"
    tables:
      - name: rates
groups:
  - name: growth
    owner: {name: growth team}
exposures:
  - name: deck
    type: dashboard
    owner: {name: leadership}
    depends_on: ["ref('stamped')"]
models:
  - name: accounts
    latest_version: 2
    config: {group: growth}
    versions: [{v: 1}, {v: 2}]
  - name: totals
    config:
      meta: {owner: finance}
      contract: {enforced: true}
    columns:
      - {name: dollars, data_type: double}
  - name: stg_payments
    columns:
      - name: id
        tests:
          - unique
          - not_null: {config: {severity: warn}}
