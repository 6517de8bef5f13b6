-- Both it and its ephemeral parent look at columns.
with rows_of_parent as (select * from {{ ref('inlined') }})
select *, {{ _names(source('raw', 'sales')) | length }} as width from rows_of_parent
