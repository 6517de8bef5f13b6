{{ config(alias='Daily Totals', schema='finance') }}
select sum(dollars(cents)) as dollars from {{ ref('inlined') }}
