snapshots:
  - name: bike_history
    relation: ref('bikes_in_use')
    config: {unique_key: bike_id, strategy: check, check_cols: [label]}
