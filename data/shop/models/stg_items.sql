select
  order_id,
  {{ euros('cents') }} as price,
  sold_on
from {{ source('raw', 'items') }}
