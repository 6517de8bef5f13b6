-- A smaller type for storage_gb, to save space. No values change.
alter table raw.usage_readings alter column storage_gb type integer;
