select
    card_bin,
    count(*) as attempts,
    sum(case when status = 'declined' then 1 else 0 end) as declines
from {{ ref('stg_transactions') }}
group by card_bin
