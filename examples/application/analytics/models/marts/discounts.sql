select coalesce(sum(discount_cents), 0) as total from {{ ref('stg_orders') }}
