-- Retire step of the contract raw-plans-cents-renamed. The gate allows it from the contract's ends_on.
ALTER TABLE raw.plans RENAME COLUMN cents TO price;
