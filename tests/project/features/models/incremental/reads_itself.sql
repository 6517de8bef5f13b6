{{ config(materialized='incremental', meta={'a': {'b': 1}}) }}
select id, {{ twice('cents') }} as cents from {{ ref('inlined') }}
{% if is_incremental() %}
where id > (select max(id) from {{ this }})
{% endif %}
