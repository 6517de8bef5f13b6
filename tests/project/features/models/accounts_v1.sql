select id from {{ ref('stg_payments') }}
