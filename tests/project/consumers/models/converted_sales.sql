select id, {{ function('converted') }}({{ function('doubled') }}(cents)) as cents from {{ source('raw', 'sales') }}
