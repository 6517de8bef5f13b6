select
    id as order_id,
    status,
    amount_cents,
    discount_cents
from {{ source('raw', 'app_orders') }}
