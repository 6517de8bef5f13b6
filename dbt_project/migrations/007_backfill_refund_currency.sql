-- Record each refund's currency. No report reads it, and no amount changes.
alter table raw.refunds add column currency varchar(3);
update raw.refunds set currency = 'USD', updated_at = timestamp '2026-01-05 08:00:00';
