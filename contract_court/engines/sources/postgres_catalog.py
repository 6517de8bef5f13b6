"""Queries of Postgres's own catalog. Any role may run them; `$1` is a table's oid."""

RELATIONS = """
SELECT c.oid::int8, n.nspname::text, c.relname::text, CASE WHEN c.relkind = 'v' THEN pg_get_viewdef(c.oid) END
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
ORDER BY 2, 3
"""

READABLE = """
SELECT has_schema_privilege(relnamespace, 'USAGE') AND has_any_column_privilege(oid, 'SELECT')
FROM pg_class WHERE oid = $1
"""

# The recursion peels domains and arrays off each column's type.
COLUMNS = """
WITH RECURSIVE layers AS (
    SELECT attnum, attname, atttypid AS type, atttypmod AS modifier, false AS is_array, 0 AS depth
    FROM pg_attribute WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped
    UNION ALL
    SELECT attnum, attname, CASE WHEN typtype = 'd' THEN typbasetype ELSE typelem END,
           greatest(modifier, typtypmod), is_array OR typtype <> 'd', depth + 1
    FROM layers JOIN pg_type t ON t.oid = type WHERE typtype = 'd' OR typcategory = 'A'
)
SELECT DISTINCT ON (attnum) attname::text, CASE WHEN typtype = 'c' THEN 'composite' ELSE typname::text END,
       modifier, is_array AND typtype <> 'c',
       ARRAY(SELECT enumlabel::text FROM pg_enum WHERE enumtypid = t.oid ORDER BY enumsortorder)
FROM layers JOIN pg_type t ON t.oid = type ORDER BY attnum, depth DESC
"""

COLUMN_RULES = """
SELECT attname::text, attnotnull, attidentity <> '', attgenerated <> '', pg_get_expr(adbin, adrelid),
       CASE WHEN atttypid IN ('varchar'::regtype, 'bpchar'::regtype) THEN atttypmod - 4 ELSE 0 END
FROM pg_attribute LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped ORDER BY attnum
"""

UNIQUE_KEYS = """
SELECT ARRAY(
    SELECT attname::text FROM unnest(indkey) WITH ORDINALITY AS k (number, position)
    JOIN pg_attribute ON attrelid = indrelid AND attnum = number
    WHERE position <= indnkeyatts ORDER BY position
)
FROM pg_index WHERE indrelid = $1 AND indisunique AND indisvalid AND indpred IS NULL AND indexprs IS NULL
ORDER BY indexrelid
"""

CHECKS = """
SELECT pg_get_expr(conbin, conrelid) FROM pg_constraint
WHERE conrelid = $1 AND contype = 'c' AND convalidated ORDER BY conname
"""

ENUMS = """
SELECT typname::text, array_agg(enumlabel::text ORDER BY enumsortorder)
FROM pg_enum JOIN pg_type t ON t.oid = enumtypid GROUP BY t.oid, typname ORDER BY t.oid
"""
