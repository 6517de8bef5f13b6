ALTER TABLE raw.plans RENAME TO tiers
