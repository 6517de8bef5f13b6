select
    customer_id,
    country,
    channel,
    signed_up_on
from {{ source('app', 'customers') }}
-- depends_on: {{ ref('customers') }}
