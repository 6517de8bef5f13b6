select
    revenue.month_start,
    revenue.customers,
    signups.signups,
    revenue.mrr,
    cash.cash_collected
from {{ ref('mrr') }} as revenue
join {{ ref('signups') }} as signups on signups.month_start = revenue.month_start
join {{ ref('cash_collected') }} as cash on cash.month_start = revenue.month_start
