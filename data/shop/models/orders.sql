select
  order_id,
  sum(price) as total,
  max(sold_on) as sold_on
from {{ ref('stg_items') }}
group by 1
