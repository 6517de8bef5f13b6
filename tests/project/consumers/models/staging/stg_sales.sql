select id, shop, cents, sold_on from {{ source('raw', 'sales') }}
