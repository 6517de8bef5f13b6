select coalesce(sum(amount_cents), 0) as total from {{ ref('stg_orders') }} where status = 'paid'
