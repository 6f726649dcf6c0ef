{{ config(materialized='incremental', unique_key='ride_id') }}
select r.ride_id, r.ride_on, r.fare, b.label
from {{ ref('stg_rides') }} r join {{ ref('fleet', 'bikes_in_use') }} b using (bike_id)
{% if is_incremental() %}
where r.due > (select max(ride_on) from {{ this }})
{% endif %}
