sources:
  - name: raw
    tables:
      - {name: sales, config: {event_time: sold_on}}
      - {name: shops}
      - {name: rates}
groups:
  - {name: retail, owner: {name: retail team}}
semantic_models:
  - name: sales
    model: ref('stg_sales')
    defaults: {agg_time_dimension: sold_on}
    entities: [{name: sale, type: primary, expr: id}, {name: shop, type: foreign}]
    dimensions: [{name: sold_on, type: time, type_params: {time_granularity: day}}]
    measures: [{name: takings, agg: sum, expr: cents}]
  - name: shops
    model: ref('stg_shops')
    config: {group: retail}
    entities: [{name: shop, type: primary}]
    dimensions: [{name: region, type: categorical}]
metrics:
  - {name: takings, label: Takings, type: simple, type_params: {measure: takings}}
  - {name: twice, label: Twice, type: derived, type_params: {expr: takings * 2, metrics: [takings]}}
saved_queries:
  - name: by_region
    query_params: {metrics: [takings], group_by: ["Dimension('shop__region')"]}
    config:
      meta: {owner: planning}
exposures:
  - {name: tile, type: dashboard, owner: {name: finance}, depends_on: ["metric('twice')"]}
  - name: notebook
    type: notebook
    owner: {name: science}
    depends_on: ["source('raw', 'shops')"]
    config:
      meta: {columns: [manager]}
