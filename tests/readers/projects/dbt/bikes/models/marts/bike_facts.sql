select {{ prefixed(ref('bike_list'), 'bike_', ['bike_id']) }} from {{ ref('bike_list') }}
