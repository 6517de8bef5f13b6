select
    plan_id,
    plan_name,
    updated_at
from {{ source('app', 'plans') }}
-- depends_on: {{ ref('plans') }}
