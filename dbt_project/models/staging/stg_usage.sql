select
    customer_id,
    month_start,
    storage_gb,
    active_seats
from {{ ref('usage_readings') }}
