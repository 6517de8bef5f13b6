{% set found = run_query('select distinct shop from ' ~ source('raw', 'sales') ~ ' order by 1') %}
select {% for shop in (found.columns['shop'].values() if execute else []) %}
    count(*) filter (shop = {{ shop }}) as in_{{ shop }},{% endfor %}
from {{ source('raw', 'sales') }}
