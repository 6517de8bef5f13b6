{% set refunds = load_relation(source('raw', 'refunds')) %}
select id from {{ source('raw', 'sales') }}{% if refunds %} except select id from {{ refunds }}{% endif %}
