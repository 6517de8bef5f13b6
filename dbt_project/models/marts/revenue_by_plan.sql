select
    plans.plan_name,
    sum(subscriptions.seats) as seats,
    sum(subscriptions.monthly_amount) as monthly_revenue
from {{ ref('stg_subscriptions') }} as subscriptions
join {{ ref('stg_plans') }} as plans on plans.plan_id = subscriptions.plan_id
where subscriptions.ended_on is null
group by plans.plan_name
