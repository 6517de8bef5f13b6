select
    months.month_start,
    count(distinct subscriptions.customer_id) as customers,
    sum(subscriptions.monthly_amount) as mrr
from {{ ref('months') }} as months
join {{ ref('stg_subscriptions') }} as subscriptions
    on subscriptions.started_on <= months.month_end
    and coalesce(subscriptions.ended_on, months.month_end) >= months.month_end
group by months.month_start
