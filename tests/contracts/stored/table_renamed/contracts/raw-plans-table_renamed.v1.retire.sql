-- Retire step of the contract raw-plans-table_renamed. The gate allows it from the contract's ends_on.
ALTER TABLE raw.plans RENAME TO tiers;
