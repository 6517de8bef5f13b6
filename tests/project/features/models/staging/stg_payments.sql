{{ config(event_time='paid_at') }}
select * from {{ ref('payments') }}
