{{ config(materialized='external', location='data/exported.parquet') }}
select
    {{ listed(ref('accounts', v=1)) }}, rate,
    now()::varchar as built_at, '{{ run_started_at }}' as started_at, '{{ invocation_id }}' as run, random() as luck
from {{ ref('accounts', v=1) }} join {{ source('files', 'rates') }} using (id)
