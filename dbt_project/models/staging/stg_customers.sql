select
    customer_id,
    country,
    channel,
    signed_up_on
from {{ ref('customers') }}
