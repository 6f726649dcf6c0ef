{{ config(materialized='ephemeral') }}
select * from {{ ref('stg_rides') }} where fare > 0
