-- depends_on: {{ ref('stg_riders') }}
with rides as (select * from {{ ref('paid_rides') }})
select
  ride_on,
  {% for method in var('methods') %}
  sum(case when method = '{{ method }}' then fare end) as {{ method }}_fare,
  {% endfor %}
  {{ dbt.listagg('rider_email', "','", 'order by minutes') }} as riders
from rides
group by 1
