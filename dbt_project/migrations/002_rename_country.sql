-- Rename only: the column has always held ISO codes.
alter table raw.customers rename column country to country_code;
