select
    customer_id,
    max(storage_gb) as peak_storage_gb,
    max(active_seats) as peak_active_seats
from {{ ref('stg_usage') }}
group by customer_id
