-- Retire step of the contract raw-plans-cents-rescaled. The gate allows it from the contract's
-- ends_on.
ALTER TABLE raw.plans DROP COLUMN cents;
