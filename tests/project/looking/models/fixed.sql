select {{ filled(source('raw', 'sales'), {'id': dbt.type_int(), 'cents': dbt.type_numeric(), 'note': dbt.type_string()}) }}
from {{ source('raw', 'sales') }}
