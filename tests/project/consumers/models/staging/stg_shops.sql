select shop, region from {{ source('raw', 'shops') }}
