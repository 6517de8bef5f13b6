select
    months.month_start,
    count(*) as payments,
    sum(transactions.charged_amount) as cash_collected
from {{ ref('months') }} as months
join {{ ref('stg_transactions') }} as transactions
    on transactions.charged_on between months.month_start and months.month_end
where transactions.status = 'paid'
group by months.month_start
