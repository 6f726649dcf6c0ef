groups:
  - name: money
    owner: {name: finance}

models:
  - name: riders
    latest_version: 2
    versions: [{v: 1}, {v: 2}]
  - name: ride_log
    description: Every ride, with its bike.
    config: {group: money}
    columns:
      - name: ride_id
        data_tests:
          - unique
          - relationships:
              arguments: {to: ref('stg_rides'), field: ride_id}
      - name: fare
        description: In euros.

semantic_models:
  - name: rides
    model: ref('ride_log')
    defaults: {agg_time_dimension: ride_on}
    entities: [{name: ride, type: primary, expr: ride_id}]
    dimensions:
      - {name: ride_on, type: time, type_params: {time_granularity: day}}
      - {name: bike, type: categorical, expr: label}
    measures:
      - {name: fare_sum, agg: sum, expr: fare}
      - {name: ride_count, agg: sum, expr: 1}

metrics:
  - {name: revenue, label: Revenue, type: simple, type_params: {measure: fare_sum}}
  - name: red_rides
    label: Red rides
    type: simple
    type_params: {measure: ride_count}
    filter: "{{ Dimension('ride__bike') }} like '% red'"
  - {name: per_red_ride, label: Per red ride, type: ratio, type_params: {numerator: revenue, denominator: red_rides}}

saved_queries:
  - name: by_bike
    query_params: {metrics: [revenue], group_by: ["Dimension('ride__bike')"]}

exposures:
  - name: board_pack
    type: dashboard
    owner: {name: board}
    depends_on: ["metric('per_red_ride')", "ref('takings')"]
