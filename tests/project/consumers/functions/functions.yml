functions:
  - name: converted
    config:
      meta: {owner: treasury}
    arguments: [{name: cents, data_type: integer}]
    returns: {data_type: integer}
  - name: doubled
    arguments: [{name: n, data_type: integer}]
    returns: {data_type: integer}
