{% snapshot payment_history %}
{{ config(target_schema='main', unique_key='id', strategy='timestamp', updated_at='paid_at') }}
select * from {{ ref('payments') }}
{% endsnapshot %}
