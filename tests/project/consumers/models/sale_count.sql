select count(*) as n from {{ ref('stg_sales') }} join {{ ref('stg_shops') }} using (shop)
