{% snapshot rider_history %}
{{ config(target_schema='history', unique_key='email', strategy='timestamp', updated_at='changed') }}
select email, city, changed from {{ source('app', 'riders') }}
{% endsnapshot %}
