{{ config(error_if='> 1', warn_if='> 1') }}
select * from {{ ref('stg_payments') }} where cents < 200
