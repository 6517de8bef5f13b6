{% macro listed(relation) %}{{ return(adapter.dispatch('listed', 'features')(relation)) }}{% endmacro %}

{% macro default__listed(relation) %}
    {{ adapter.get_columns_in_relation(relation) | map(attribute='name') | join(', ') }}
{% endmacro %}

{% macro twice(column) %}{{ column }} * 2{% endmacro %}

{% macro only_new() %}
    {% if is_incremental() %}where id > (select max(id) from {{ this }}){% endif %}
{% endmacro %}

{% macro gather_statistics() %}{% do run_query('analyze') %}{% endmacro %}
