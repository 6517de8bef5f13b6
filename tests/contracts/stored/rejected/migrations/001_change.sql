ALTER TABLE raw.plans DROP COLUMN cents
