select {{ listed(ref('stg_payments')) }} from {{ ref('stg_payments') }}
