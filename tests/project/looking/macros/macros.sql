{% macro _names(relation) %}
    {{ return(adapter.get_columns_in_relation(relation) | map(attribute='name') | list) }}
{% endmacro %}

{% macro all_but(relation, hidden) %}{{ return(adapter.dispatch('all_but', 'looking')(relation, hidden)) }}{% endmacro %}

{% macro default__all_but(relation, hidden) %}not for this adapter{% endmacro %}

{% macro duckdb__all_but(relation, hidden) -%}
    {%- for name in looking._names(relation) if name not in hidden %}
    {{ adapter.quote(name) }}{{ ',' if not loop.last }}
    {%- endfor %}
{%- endmacro %}

{% macro filled(relation, wanted) -%}
    {%- for name, type in wanted.items() %}
    {{ name if name in _names(relation) else 'cast(null as ' ~ type ~ ')' }} as {{ name }}{{ ',' if not loop.last }}
    {%- endfor %}
{%- endmacro %}
