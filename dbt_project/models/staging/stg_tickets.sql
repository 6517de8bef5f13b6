select
    ticket_id,
    customer_id,
    priority = 'urgent' as is_urgent,
    opened_on
from {{ source('app', 'support_tickets') }}
-- depends_on: {{ ref('support_tickets') }}
