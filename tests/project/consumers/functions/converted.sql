select {{ function('doubled') }}(cents) * (select max(rate) from {{ source('raw', 'rates') }})
