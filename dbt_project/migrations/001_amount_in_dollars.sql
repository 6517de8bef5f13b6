-- The billing service now works in dollars: rename amount_cents to amount and divide it by 100.
alter table raw.subscriptions rename column amount_cents to amount;
alter table raw.subscriptions alter column amount type decimal(12, 2) using amount / 100.0;
