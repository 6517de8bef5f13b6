{{ config(materialized='incremental') }}
select id, shop from {{ source('raw', 'sales') }}
{% if is_incremental() %}where id > (select {{ dbt.safe_cast('max(id)', dbt.type_int()) }} from {{ this }}){% endif %}
