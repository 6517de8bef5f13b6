select
    ticket_id,
    customer_id,
    priority = 'urgent' as is_urgent,
    opened_on
from {{ ref('support_tickets') }}
