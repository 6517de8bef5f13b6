ALTER TABLE raw.plans RENAME COLUMN cents TO price
