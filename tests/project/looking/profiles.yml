looking:
  target: dev
  outputs:
    dev: {type: duckdb, path: looking.duckdb}
