{{ config(materialized='ephemeral') }}
select p.*, r.rate from {{ ref('stg_payments') }} p left join {{ source('files', 'rates') }} r using (id)
