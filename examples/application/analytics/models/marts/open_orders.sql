select count(*) as total from {{ ref('stg_orders') }} where status = 'open'
