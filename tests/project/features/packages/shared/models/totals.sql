{{ config(alias='shared_totals') }} select 1 as id
