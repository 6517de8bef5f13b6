-- Expand step of the contract raw-plans-cents-rescaled. Apply it by starts_on.
-- Until the retire step, whatever writes the old column must also set cents_v2 = CAST(cents * 2 AS
-- INT), in the application or in a trigger. Running the UPDATE again catches up.
ALTER TABLE raw.plans ADD COLUMN cents_v2 INT;
UPDATE raw.plans SET cents_v2 = CAST(cents * 2 AS INT);
