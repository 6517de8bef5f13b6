select {{ all_but(source('raw', 'sales'), [env_var('HIDDEN', 'note')]) }} from {{ source('raw', 'sales') }}
