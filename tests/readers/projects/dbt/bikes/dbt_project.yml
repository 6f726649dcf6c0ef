name: bikes
version: "1.0.0"
profile: bikes
flags:
  send_anonymous_usage_stats: false

vars:
  methods: [card, cash]
  with_tips: true
  fleet:
    bike_table: "{{ ref('bike_list') }}"

dispatch:
  - macro_namespace: fleet
    search_order: [bikes, fleet]

models:
  bikes:
    marts:
      +schema: marts
      +materialized: table
      +tags: [mart]
    legacy:
      +enabled: "{{ var('legacy', false) | as_bool }}"
  fleet:
    +schema: fleet
