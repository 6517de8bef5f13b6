-- Add the length of each plan's free trial.
alter table raw.plans add column trial_days integer default 14;
