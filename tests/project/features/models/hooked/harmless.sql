{{ config(
    sql_header="create or replace macro halved(x) as x / 2;",
    post_hook=[
        "create index if not exists by_id on {{ this }} (id)",
        "comment on table {{ this }} is 'delete from nothing; really'",
        "insert into main.audit values ('{{ this.name }}')",
        "{{ gather_statistics() }}",
    ]
) }}
select id, halved(cents) as half from {{ ref('stg_payments') }}
