select
{%- for column in adapter.get_columns_in_relation(source('raw', 'sales')) if column.is_number() or column.is_string() %}
    cast(max({{ column.quoted }}) as {{ column.data_type }}) as {{ column.name }},
{%- endfor %}
from {{ source('raw', 'sales') }}
