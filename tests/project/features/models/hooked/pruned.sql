{{ config(post_hook="delete from {{ this }} where cents < 200") }}
select id, cents from {{ ref('stg_payments') }}
