select month_start
from {{ ref('mrr') }}
where mrr <= 0
