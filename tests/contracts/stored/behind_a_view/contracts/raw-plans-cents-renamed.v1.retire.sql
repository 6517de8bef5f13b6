-- Retire step of the contract raw-plans-cents-renamed. The gate allows it from the contract's ends_on.
DROP VIEW raw.plans;
ALTER TABLE raw.plans_next RENAME TO plans;
