{{ config(
    materialized='incremental', incremental_strategy='microbatch', event_time='sold_on',
    begin='2026-01-15', batch_size='month'
) }}
select id, sold_on, cents from {{ source('raw', 'sales') }}
