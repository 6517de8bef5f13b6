{{ config(materialized='incremental') }}

select
    refund_id,
    transaction_id,
    amount_cents / 100.0 as refunded_amount,
    refunded_on,
    updated_at
from {{ source('app', 'refunds') }}
{% if is_incremental() %}
-- A refund is never edited, so each run only appends the new ones.
where updated_at > (select max(updated_at) from {{ this }})
{% endif %}
-- depends_on: {{ ref('refunds') }}
