select fare from {{ ref('stg_rides') }}
