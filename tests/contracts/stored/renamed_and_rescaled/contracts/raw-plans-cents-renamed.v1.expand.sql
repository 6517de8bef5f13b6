-- Expand step of the contract raw-plans-cents-renamed. Apply it by starts_on.
-- Until the retire step, whatever writes the old column must also set amount = CAST(cents / 100.0 AS
-- DOUBLE), in the application or in a trigger. Running the UPDATE again catches up.
ALTER TABLE raw.plans ADD COLUMN amount DOUBLE;
UPDATE raw.plans SET amount = CAST(cents / 100.0 AS DOUBLE);
