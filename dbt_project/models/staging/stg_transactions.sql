select
    transaction_id,
    customer_id,
    amount_cents / 100.0 as charged_amount,
    status,
    card_bin,
    charged_on
from {{ source('app', 'transactions') }}
-- depends_on: {{ ref('transactions') }}
