-- Retire step of the contract raw-plans-rows_removed. The gate allows it from the contract's ends_on.
DELETE FROM raw.plans WHERE region = 'south';
