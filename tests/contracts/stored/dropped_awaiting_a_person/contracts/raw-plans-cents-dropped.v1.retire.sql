-- Retire step of the contract raw-plans-cents-dropped. The gate allows it from the contract's ends_on.
ALTER TABLE raw.plans DROP COLUMN cents;
