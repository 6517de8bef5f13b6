"""Which warehouse table each of the application's tables lands in."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase

from contract_court.errors import CourtError
from contract_court.landing.loaders import Loader, letters
from contract_court.sql.relations import Relation

# The application's database goes by this name in a sandbox. Results and plans never show it.
DATABASE = "court_application"
# MySQL has no schemas, so its tables are shown under this one. A plan's SQL leaves it out.
NO_SCHEMA = "application"
SAME_NAMES = {"*.*": "{schema}.{table}"}

_DEFAULT_SCHEMAS = {"postgres": "public", "redshift": "public", "tsql": "dbo", "fabric": "dbo"}
_PLACEHOLDER = re.compile(r"\{(schema|table)\}")
_EXAMPLE = 'Write it like "public.*": "raw_app.app_{table}".'


def default_schema(dialect: str) -> str:
    """Where a table with a bare name is."""
    return _DEFAULT_SCHEMAS.get(dialect, NO_SCHEMA)


@dataclass(frozen=True)
class Pattern:
    """One line of the map. `schema` and `table` may hold `*`, and the parts of `target` placeholders."""

    text: str
    schema: str
    table: str
    target: tuple[str, ...]

    def covers(self, table: Relation) -> bool:
        return fnmatchcase(table.key[1], self.schema.lower()) and fnmatchcase(
            table.key[2], self.table.lower()
        )

    def origin_of(self, landed: Relation, home: str) -> Relation | None:
        """The table that would land under this name. `home` stands for a schema that the name hides."""
        named = {"schema": self.schema, "table": self.table}
        for part, actual in zip(self.target[::-1], landed.parts[::-1], strict=False):
            pieces = _PLACEHOLDER.split(part)
            expression = "".join("(.+)" if at % 2 else re.escape(text) for at, text in enumerate(pieces))
            if not (found := re.fullmatch(expression, actual, re.IGNORECASE)):
                return None
            for key, value in zip(pieces[1::2], found.groups(), strict=True):
                if "*" in named[key]:
                    named[key] = value
                elif letters(named[key]) != letters(value):
                    return None
        origin = Relation(DATABASE, home if "*" in named["schema"] else named["schema"], named["table"])
        return origin if fnmatchcase(origin.key[2], self.table.lower()) else None


class TableMap:
    """The `application.tables` setting, against the tables that a warehouse has.

    A line that names its table beats one with a `*`; otherwise the first one wins.
    """

    def __init__(
        self,
        lines: Mapping[str, str],
        loader: Loader,
        warehouse: Collection[Relation],
        database: str,
        home: str,
    ) -> None:
        patterns = [_pattern(left, right, home) for left, right in (lines or SAME_NAMES).items()]
        self.patterns = sorted(patterns, key=lambda each: ("*" in each.table, "*" in each.schema))
        self.loader = loader
        self.home = home
        self._database = database
        self._warehouse = sorted(warehouse, key=lambda r: (r.key[0] != database.lower(), r.key))
        self._by_letters: dict[str, list[Relation]] = {}
        for relation in self._warehouse:
            self._by_letters.setdefault(letters(relation.name), []).append(relation)

    def target(self, table: Relation) -> Relation | None:
        """Where the table lands, or would if it were replicated. None if the map doesn't cover it."""
        pattern = next((each for each in self.patterns if each.covers(table)), None)
        if pattern is None:
            return None
        names = {"schema": self.loader.spelt(table.schema), "table": self.loader.spelt(table.name)}
        *database, schema, name = (_PLACEHOLDER.sub(lambda m: names[m[1]], part) for part in pattern.target)
        wanted = Relation(database[0] if database else self._database, schema, name)
        # Loaders can be set to spell names in other ways.
        found = [
            each
            for each in self._by_letters.get(letters(name), ())
            if letters(each.schema) == letters(schema) and (not database or each.key[0] == wanted.key[0])
        ]
        return min(found, key=lambda each: each.key[1:] != wanted.key[1:], default=wanted)

    def landed(self, table: Relation) -> Relation | None:
        """The table's copy in the warehouse. None if it is not replicated."""
        target = self.target(table)
        return target if target and target in self._by_letters.get(letters(target.name), ()) else None

    def origin(self, landed: Relation) -> Relation | None:
        """The application's table behind a warehouse name, as far as that name shows its spelling."""
        origins = (pattern.origin_of(landed, self.home) for pattern in self.patterns)
        return next((each for each in origins if each and _is_same(self.target(each), landed)), None)

    def origins(self) -> dict[Relation, Relation]:
        """Each landed table by its origin, without the loader's own tables."""
        found = ((self.origin(landed), landed) for landed in self._warehouse[::-1])
        return {origin: landed for origin, landed in found if origin and not self.loader.owns(origin.name)}

    def require_matches(self, tables: Collection[Relation] | None = None) -> None:
        """Refuse a line that finds nothing, as every migration would then pass for unreplicated.

        `tables` are the application's, where they are known.
        """
        for pattern in self.patterns:
            if not any(pattern.origin_of(landed, self.home) for landed in self._warehouse):
                problem = "finds no table in the warehouse"
            elif tables is not None and not any(pattern.covers(t) and self.landed(t) for t in tables):
                problem = "finds no table that both the application and the warehouse have"
            else:
                continue
            raise CourtError(
                f"In application.tables, {pattern.text} {problem}",
                remedy="Correct it in court.yml. To see a map that fits, run: contract-court init",
            )


def _is_same(target: Relation | None, landed: Relation) -> bool:
    return target is not None and list(map(letters, target.key[1:])) == list(map(letters, landed.key[1:]))


def _pattern(left: str, right: str, home: str) -> Pattern:
    text = f"{left}: {right}"
    origin, target = ([part.strip(' "`[]') for part in each.split(".")] for each in (left, right))
    if len(origin) > 2 or len(target) not in (2, 3) or not all((*origin, *target)):
        problem = "needs schema.table on both sides"
    elif re.search(r"[{}*]", _PLACEHOLDER.sub("", right)):
        problem = "may only have {schema} and {table} on its right side"
    elif "*" in origin[-1] and "{table}" not in right:
        problem = "would land all of its tables in one"
    else:
        return Pattern(text, origin[0] if origin[1:] else home, origin[-1], tuple(target))
    raise CourtError(f"In application.tables, {text} {problem}", remedy=_EXAMPLE)
