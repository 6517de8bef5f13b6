-- Expand step of the contract raw-plans-cents-renamed. Apply it by starts_on.
-- Until the retire step, whatever writes the old column must also set price = cents, in the
-- application or in a trigger. Running the UPDATE again catches up.
ALTER TABLE raw.plans ADD COLUMN price INT;
UPDATE raw.plans SET price = cents;
