{{ config(materialized='incremental') }}
{% if is_incremental() %}
    {% if execute %}{% set last = run_query('select max(id) from ' ~ this)[0][0] %}{% endif %}
{% endif %}
select id from {{ ref('stg_payments') }}
{% if is_incremental() %}where id > {{ last }}{% endif %}
