"""What a database holds at one moment, read from Postgres's catalog.

A table keeps its `oid` and a column its `number` through a rename, and both are the same in a clone.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from contract_court.engines.postgres.connections import Connection
from contract_court.engines.postgres.types import FIRST_USER_OID, PostgresType, SpelledType, spell
from contract_court.sql.relations import Column, quote

# Holds what the sandbox builds. It is not there while a migration runs.
STORE = "contract_court_store"
USER_SCHEMA = f"nspname !~ '^pg_' AND nspname NOT IN ('information_schema', '{STORE}')"


class Name(NamedTuple):
    """A name exactly as Postgres has it, where letter case counts."""

    schema: str
    name: str

    def __str__(self) -> str:
        return f"{self.schema}.{self.name}"

    @property
    def sql(self) -> str:
        return f"{quote(self.schema)}.{quote(self.name)}"


@dataclass(frozen=True)
class Attribute:
    """A column. `collation` is SQL, and empty for the base type's. `default` is also a generated value."""

    number: int
    name: str
    type_oid: int
    modifier: int
    type: SpelledType
    collation: str
    not_null: bool
    default: str
    is_generated: bool

    @property
    def column(self) -> Column:
        return Column(self.name, self.type.portable)

    @property
    def exact_type(self) -> str:
        return f"{self.type.exact} COLLATE {self.collation}" if self.collation else self.type.exact


@dataclass(frozen=True)
class Rule:
    """A constraint, an index or a trigger, with the numbers of its columns.

    `kind` is `key` (unique or primary), `index`, `check`, `foreign key`, `exclusion` or `trigger`. A rewrite
    rule counts as a trigger. `parent` is the table that a foreign key refers to, and `function` a trigger's.
    """

    oid: int
    kind: str
    name: str
    columns: tuple[int, ...]
    definition: str
    parent: int
    function: str
    is_enabled: bool


@dataclass(frozen=True)
class CatalogRelation:
    """A table or a view. `kind` is `pg_class.relkind`, and `file` changes when the rows are rewritten.

    A view has a `query`, a `version` that changes when it is defined anew, and the relations that it `reads`.
    `readers` are the roles that were granted its rows, and `schema_readers` its schema; `""` is PUBLIC.
    `row_security` is empty where that is off, and otherwise holds the policies for reading.
    `primary_key` has the numbers of its columns, unless it is deferrable.
    """

    oid: int
    name: Name
    kind: str
    file: int
    parents: tuple[int, ...]
    query: str
    version: str
    reads: tuple[int, ...]
    readers: tuple[str, ...]
    schema_readers: tuple[str, ...]
    row_security: str
    attributes: tuple[Attribute, ...] = ()
    rules: tuple[Rule, ...] = ()
    primary_key: tuple[int, ...] = ()

    @property
    def is_view(self) -> bool:
        return self.kind in "vm"

    @property
    def shape(self) -> object:
        """All about its columns that a reader can tell."""
        return [(a.number, a.name, a.type, a.collation) for a in self.attributes]


@dataclass(frozen=True)
class Function:
    """All functions of one name. `text` has their `signatures`, their settings and their `bodies`."""

    text: str
    bodies: str
    is_an_extensions: bool
    signatures: str = ""


@dataclass(frozen=True)
class Catalog:
    """`operators` holds the definitions of the casts and operators that no extension brought.

    `others` defines the further objects that a query can name, each as its kind and name: `collation ci`.
    """

    relations: Mapping[int, CatalogRelation] = field(default_factory=dict)
    types: Mapping[int, PostgresType] = field(default_factory=dict)
    functions: Mapping[Name, Function] = field(default_factory=dict)
    operators: frozenset[str] = frozenset()
    others: Mapping[Name, str] = field(default_factory=dict)

    @cached_property
    def by_name(self) -> Mapping[Name, CatalogRelation]:
        return {relation.name: relation for relation in self.relations.values()}

    @cached_property
    def children(self) -> Mapping[int, list[int]]:
        """The partitions of each table, or the tables that inherit from it."""
        found = defaultdict(list)
        for relation in self.relations.values():
            for parent in relation.parents:
                found[parent].append(relation.oid)
        return dict(found)

    def beneath(self, oids: Iterable[int]) -> set[int]:
        """These relations, and all whose rows they show: partitions, heirs, and what a view reads."""
        found, unseen = set[int](), list(oids)
        while unseen:
            if (oid := unseen.pop()) not in found and oid in self.relations:
                found.add(oid)
                unseen += (*self.children.get(oid, ()), *self.relations[oid].reads)
        return found


def _not_an_extensions(catalog: str, alias: str) -> str:
    member = f"classid = '{catalog}'::regclass AND objid = {alias}.oid AND deptype IN ('e', 'i')"
    return f"{alias}.oid >= {FIRST_USER_OID} AND NOT EXISTS (SELECT FROM pg_depend WHERE {member})"


def _granted(acl: str, privilege: str) -> str:
    role = "CASE grantee WHEN 0 THEN '' ELSE pg_get_userbyid(grantee)::text END"
    return f"ARRAY(SELECT {role} FROM aclexplode({acl}) WHERE privilege_type = '{privilege}')"


_RELATIONS = f"""
    SELECT c.oid, nspname, relname, relkind::text, relfilenode,
        ARRAY(SELECT inhparent FROM pg_inherits WHERE inhrelid = c.oid),
        coalesce(rtrim(pg_get_viewdef(r.ev_class), ';'), ''), coalesce(r.oid || ' ' || r.xmin, ''),
        ARRAY(SELECT DISTINCT refobjid FROM pg_depend WHERE classid = 'pg_rewrite'::regclass AND objid = r.oid
              AND refclassid = 'pg_class'::regclass AND refobjid <> c.oid),
        {_granted("relacl", "SELECT")}, {_granted("nspacl", "USAGE")},
        CASE WHEN relrowsecurity THEN concat(CASE WHEN relforcerowsecurity THEN 'forced' ELSE 'on' END, ARRAY(
            SELECT concat(polpermissive, polroles, pg_get_expr(polqual, polrelid)) FROM pg_policy
            WHERE polrelid = c.oid AND polcmd IN ('r', '*') ORDER BY 1)) ELSE '' END
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    LEFT JOIN pg_rewrite r ON r.ev_class = c.oid AND r.rulename = '_RETURN'
    WHERE relkind IN ('r', 'p', 'v', 'm') AND {USER_SCHEMA} ORDER BY 1
"""
_ATTRIBUTES = """
    SELECT attrelid, attnum, attname, atttypid, atttypmod,
        CASE WHEN attcollation NOT IN (0, typcollation)
                  OR typtype = 'd' AND attcollation NOT IN (0, '"default"'::regcollation::oid)
             THEN attcollation::regcollation::text ELSE '' END,
        attnotnull, coalesce(pg_get_expr(adbin, adrelid), ''), attgenerated <> ''
    FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
    LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
    WHERE attrelid = ANY (%s::oid[]) AND attnum > 0 AND NOT attisdropped ORDER BY 1, 2
"""
_RULES = f"""
    SELECT conrelid, oid, CASE contype WHEN 'c' THEN 'check' WHEN 'f' THEN 'foreign key' ELSE 'exclusion' END,
        conname, coalesce(conkey, '{{}}'), pg_get_constraintdef(oid), confrelid, '', true
    FROM pg_constraint WHERE contype IN ('c', 'f', 'x') AND conrelid >= {FIRST_USER_OID}
    UNION ALL
    SELECT indrelid, indexrelid, CASE WHEN indisunique THEN 'key' ELSE 'index' END, relname,
        indkey[0:indnkeyatts - 1],
        concat(pg_get_expr(indexprs, indrelid), ' ', pg_get_expr(indpred, indrelid)), 0, '', true
    FROM pg_index JOIN pg_class c ON c.oid = indexrelid WHERE indrelid >= {FIRST_USER_OID}
    UNION ALL
    SELECT tgrelid, t.oid, 'trigger', tgname, tgattr::int2[], pg_get_triggerdef(t.oid), 0, proname,
        tgenabled IN ('O', 'A')
    FROM pg_trigger t JOIN pg_proc p ON p.oid = tgfoid WHERE NOT tgisinternal
    UNION ALL
    SELECT ev_class, oid, 'trigger', rulename, '{{}}', pg_get_ruledef(oid), 0, '', ev_enabled IN ('O', 'A')
    FROM pg_rewrite WHERE rulename <> '_RETURN' AND ev_class >= {FIRST_USER_OID}
"""
_TYPES = f"""
    SELECT t.oid, nspname, typname, typtype::text, CASE typcategory WHEN 'A' THEN typelem ELSE 0 END,
        typbasetype, typtypmod,
        ARRAY(SELECT enumlabel::text FROM pg_enum WHERE enumtypid = t.oid ORDER BY enumsortorder),
        CASE WHEN typtype = 'd' THEN concat(typnotnull, ARRAY(
                 SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE contypid = t.oid ORDER BY 1))
             WHEN typtype = 'c' AND t.oid >= {FIRST_USER_OID} THEN array_to_string(ARRAY(
                 SELECT attname || ' ' || format_type(atttypid, atttypmod) FROM pg_attribute
                 WHERE attrelid = typrelid AND attnum > 0 AND NOT attisdropped ORDER BY attnum), ', ')
             ELSE '' END,
        ARRAY(SELECT atttypid FROM pg_attribute WHERE t.oid >= {FIRST_USER_OID} AND attrelid = typrelid
              AND attnum > 0 AND NOT attisdropped ORDER BY attnum)
    FROM pg_type t JOIN pg_namespace n ON n.oid = typnamespace WHERE nspname <> '{STORE}'
"""
_FUNCTIONS = f"""
    SELECT nspname, proname, string_agg(text, E'\\n' ORDER BY text), string_agg(body, E';\\n' ORDER BY text),
        NOT bool_or(is_users), string_agg(signature, E'\\n' ORDER BY text)
    FROM (
        SELECT nspname, proname, body, signature, {_not_an_extensions("pg_proc", "p")} AS is_users,
            concat_ws(' ', signature, proconfig, proisstrict, body) AS text
        FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace LEFT JOIN pg_aggregate ON aggfnoid = p.oid,
        coalesce(aggtransfn || '() ' || aggfinalfn || '() ' || coalesce(agginitval, ''),
                 pg_get_function_sqlbody(p.oid), prosrc) AS body,
        concat_ws(' ', pg_get_function_arguments(p.oid), pg_get_function_result(p.oid)) AS signature
        WHERE p.oid >= {FIRST_USER_OID} AND {USER_SCHEMA}
    ) AS each GROUP BY 1, 2
"""
_OPERATORS = f"""
    SELECT concat(oid::regoperator, ' ', oprcode, '()') FROM pg_operator o
    WHERE {_not_an_extensions("pg_operator", "o")}
    UNION ALL
    SELECT concat_ws(' ', castsource::regtype, casttarget::regtype, castcontext, castfunc::regproc) || '()'
    FROM pg_cast c WHERE {_not_an_extensions("pg_cast", "c")}
"""
_OTHERS = f"""
    SELECT nspname, name, string_agg(definition, E'\\n' ORDER BY definition) FROM (
        SELECT oid, collnamespace, 'collation ' || collname, (to_jsonb(c) - 'oid' - 'collowner')::text
        FROM pg_collation c WHERE oid >= {FIRST_USER_OID}
        UNION ALL
        SELECT c.oid, cfgnamespace, 'configuration ' || cfgname,
            concat_ws(' ', maptokentype, mapseqno, dictname, dictinitoption)
        FROM pg_ts_config c LEFT JOIN pg_ts_config_map ON mapcfg = c.oid
        LEFT JOIN pg_ts_dict d ON d.oid = mapdict
        UNION ALL
        SELECT oid, dictnamespace, 'dictionary ' || dictname, concat_ws(' ', dicttemplate, dictinitoption)
        FROM pg_ts_dict
        UNION ALL
        SELECT oid, relnamespace, 'sequence ' || relname, 'exists' FROM pg_class WHERE relkind = 'S'
        UNION ALL
        SELECT oid, oprnamespace, 'operator ' || oprname, oid::regoperator::text FROM pg_operator
    ) AS each (oid, namespace, name, definition) JOIN pg_namespace n ON n.oid = namespace
    WHERE each.oid >= {FIRST_USER_OID} GROUP BY 1, 2
"""
_PRIMARY_KEYS = "SELECT conrelid, conkey FROM pg_constraint WHERE contype = 'p' AND NOT condeferrable"


def read_catalog(connection: Connection) -> Catalog:
    """The search path must be empty, so that definitions have full names."""
    types = {
        oid: PostgresType(schema, name, kind, element, base, modifier, tuple(labels), text, tuple(fields))
        for oid, schema, name, kind, element, base, modifier, labels, text, fields in connection.execute(
            _TYPES
        )
    }
    listed = connection.execute(_RELATIONS).fetchall()
    attributes = read_attributes(connection, [oid for oid, *_ in listed], types)
    rules = defaultdict(list)
    for table, oid, kind, name, columns, *rest in connection.execute(_RULES):
        rules[table].append(Rule(oid, kind, name, tuple(columns), *rest))
    keys: dict[int, list[int]] = dict(connection.execute(_PRIMARY_KEYS).fetchall())
    relations = {
        oid: CatalogRelation(
            *(oid, Name(schema, name), kind, file, tuple(parents), query.strip(), version, tuple(reads)),
            *(tuple(readers), tuple(users), security, attributes.get(oid, ()), tuple(rules[oid])),
            tuple(keys.get(oid, ())),
        )
        for oid, schema, name, kind, file, parents, query, version, reads, readers, users, security in listed
    }
    functions = {
        Name(schema, name): Function(*rest) for schema, name, *rest in connection.execute(_FUNCTIONS)
    }
    operators = frozenset(text for (text,) in connection.execute(_OPERATORS))
    others = {Name(schema, name): text for schema, name, text in connection.execute(_OTHERS)}
    return Catalog(relations, types, functions, operators, others)


def read_attributes(
    connection: Connection, oids: list[int], types: Mapping[int, PostgresType]
) -> dict[int, tuple[Attribute, ...]]:
    found = defaultdict(list)
    for table, number, name, type_, modifier, *rest in connection.execute(_ATTRIBUTES, (oids,)):
        found[table].append(Attribute(number, name, type_, modifier, spell(type_, modifier, types), *rest))
    return {table: tuple(attributes) for table, attributes in found.items()}
