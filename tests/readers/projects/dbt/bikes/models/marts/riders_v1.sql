select email, city from {{ ref('stg_riders') }}
