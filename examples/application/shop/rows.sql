-- Forty orders of four customers, one of whom has closed the account.
insert into customers (closed) select n = 4 from generate_series(1, 4) as n;
insert into orders (customer_id, status, amount_cents, discount_cents)
select n % 4 + 1, case when n % 5 = 0 then 'open' else 'paid' end::order_status, n * 199, n % 3 * 50
from generate_series(1, 40) as n;
insert into sessions (token) values ('not replicated');
