sources:
  - name: raw
    tables:
      - name: items

models:
  - name: orders
    columns:
      - name: total
        description: What the order cost, in euros.
        data_tests: [not_null]

semantic_models:
  - name: orders
    model: ref('orders')
    defaults: {agg_time_dimension: sold_on}
    entities:
      - {name: order_id, type: primary}
    dimensions:
      - {name: sold_on, type: time, type_params: {time_granularity: day}}
    measures:
      - {name: paid, agg: sum, expr: total}

metrics:
  - {name: takings, label: Takings, type: simple, type_params: {measure: paid}}
