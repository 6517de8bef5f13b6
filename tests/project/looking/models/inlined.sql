{{ config(materialized='ephemeral') }}
select {{ all_but(source('raw', 'sales'), ['id']) }} from {{ source('raw', 'sales') }}
