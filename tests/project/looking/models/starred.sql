select {{ all_but(source('raw', 'sales'), var('hidden')) }} from {{ source('raw', 'sales') }}
