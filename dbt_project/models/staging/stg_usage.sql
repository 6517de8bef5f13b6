select
    customer_id,
    month_start,
    storage_gb,
    active_seats
from {{ source('app', 'usage_readings') }}
-- depends_on: {{ ref('usage_readings') }}
