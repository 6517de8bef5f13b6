with tickets as (
    select
        customer_id,
        count(*) as tickets,
        sum(case when is_urgent then 1 else 0 end) as urgent_tickets
    from {{ ref('stg_tickets') }}
    group by customer_id
)

select
    accounts.customer_id,
    accounts.peak_storage_gb,
    coalesce(tickets.tickets, 0) as tickets,
    coalesce(tickets.urgent_tickets, 0) as urgent_tickets
from {{ ref('storage_by_account') }} as accounts
left join tickets on tickets.customer_id = accounts.customer_id
