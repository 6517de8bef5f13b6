-- depends_on: {{ ref('stg_payments') }}
with payments as (select * from payments)
select u.id, extract(year from p.paid_at) as year from payments p, main.unknown_to_dbt u
