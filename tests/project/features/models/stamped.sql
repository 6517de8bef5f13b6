select '{{ run_started_at }}' as loaded_at, '{{ invocation_id }}' as run, '{{ this }}' as origin, id
from {{ ref('stg_payments') }}
