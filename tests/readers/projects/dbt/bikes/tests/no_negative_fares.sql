select ride_id from {{ ref('ride_log') }} where fare < 0
