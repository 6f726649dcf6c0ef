select cents from {{ source('app', 'rides') }}
