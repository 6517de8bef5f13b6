ALTER TABLE raw.plans RENAME COLUMN cents TO amount;
ALTER TABLE raw.plans ALTER COLUMN amount TYPE DOUBLE USING amount / 100.0;
