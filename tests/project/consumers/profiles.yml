consumers:
  target: dev
  outputs:
    dev: {type: duckdb, path: consumers.duckdb}
