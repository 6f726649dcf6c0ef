select email, city || country as home from {{ ref('stg_riders') }}
