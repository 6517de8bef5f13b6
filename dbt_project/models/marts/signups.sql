select
    months.month_start,
    count(customers.customer_id) as signups,
    sum(case when customers.channel = 'referral' then 1 else 0 end) as referred
from {{ ref('months') }} as months
left join {{ ref('stg_customers') }} as customers
    on customers.signed_up_on between months.month_start and months.month_end
group by months.month_start
