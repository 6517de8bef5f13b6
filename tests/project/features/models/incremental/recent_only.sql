{{ config(materialized='incremental') }}
with paid as (
    select {% for column in ['id', 'cents'] %}{{ column }}, {% endfor %}paid_at from {{ ref('inlined') }}
    {%- if is_incremental() and var('trim', true) %}
    where paid_at > current_date - {{ var('days', 3) }}
    {%- else %}
    where id in (select id from {{ ref('payments') }})
    {%- endif %}
)
select * from paid
