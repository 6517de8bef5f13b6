{{ config(materialized='incremental') }}
select id from {{ ref('stg_payments') }} {{ only_new() }}
