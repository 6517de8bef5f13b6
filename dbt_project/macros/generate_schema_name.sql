{# dbt would put the seeds in analytics_raw. The migrations know them as raw. #}
{% macro generate_schema_name(custom_schema_name, node) -%}
    {{ custom_schema_name or target.schema }}
{%- endmacro %}
