-- Expand step of the contract raw-plans-cents-renamed. Apply it by starts_on.
-- The view works the old column out from its successor, so the two can't drift. Until the retire step,
-- writers use the table whose name ends in _next.
ALTER TABLE raw.plans RENAME TO plans_next;
ALTER TABLE raw.plans_next ADD COLUMN amount DOUBLE;
UPDATE raw.plans_next SET amount = CAST(cents / 100.0 AS DOUBLE);
ALTER TABLE raw.plans_next DROP COLUMN cents;
CREATE VIEW raw.plans AS SELECT id, CAST(amount * 100 AS INT) AS cents, region, note, amount FROM raw.plans_next;
