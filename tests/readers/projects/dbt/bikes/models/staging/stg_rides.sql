
{{ config(alias='rides_clean') }}
select
  ride_id,
  bike_id,
  rider_email,
  method,
  {{ dbt.date_trunc('day', 'started') }} as ride_on,
  {{ dbt.datediff('started', 'ended', 'minute') }} as minutes,
  {{ dbt.dateadd('day', 30, 'ended') }} as due,
  {{ dbt.safe_cast(dbt.split_part('dock', "'-'", 1), dbt.type_int()) }} as zone,
  {{ dbt.hash(dbt.concat(['ride_id', 'rider_email'])) }} as ride_key,
  {{ euros('cents') }}{% if var('with_tips') %} + {{ euros('tip_cents') }}{% endif %} as fare
from {{ source('app', 'rides') }}
