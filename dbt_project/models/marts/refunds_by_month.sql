select
    months.month_start,
    count(*) as refunds,
    sum(refunds.refunded_amount) as refunded
from {{ ref('months') }} as months
join {{ ref('stg_refunds') }} as refunds
    on refunds.refunded_on between months.month_start and months.month_end
group by months.month_start
