{% set top = run_query('select max(cents) from ' ~ ref('stg_payments'))[0][0] if execute else 0 %}
select id, cents / {{ top }} as share from {{ ref('stg_payments') }}
