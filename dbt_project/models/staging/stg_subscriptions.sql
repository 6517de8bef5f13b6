select
    subscription_id,
    customer_id,
    plan_id,
    seats,
    amount_cents / 100.0 as monthly_amount,
    started_on,
    ended_on
from {{ source('app', 'subscriptions') }}
-- depends_on: {{ ref('subscriptions') }}
