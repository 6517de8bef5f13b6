-- The help desk no longer asks for a priority, so drop the column.
alter table raw.support_tickets drop column priority;
