{{ config(
    materialized='incremental', incremental_strategy='microbatch', event_time='paid_at',
    begin='2026-01-01', batch_size='year'
) }}
select * from {{ ref('stg_payments') }}
