"""Frozen dataclasses that are quick to define.

`dataclass(frozen=True)` compiles six methods for each class, and `simulate` defines two hundred classes as it
starts. Here only `__init__` is compiled, and the other five are shared.
"""

from dataclasses import FrozenInstanceError, dataclass, field, fields
from reprlib import recursive_repr
from typing import Any, TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def frozen(cls: type[T]) -> type[T]:
    """As `dataclass(frozen=True)`. Neither kind can inherit from the other.

    >>> @frozen
    ... class Point:
    ...     x: int
    >>> Point(1), Point(1) in {Point(1)}
    (Point(x=1), True)
    """
    made: Any = dataclass(cls, repr=False, eq=False)
    compared = tuple(each.name for each in fields(made) if each.compare)

    def values(self: object) -> tuple[object, ...]:
        return tuple([getattr(self, name) for name in compared])

    def equals(self: object, other: object) -> Any:
        return values(self) == values(other) if type(other) is type(self) else NotImplemented

    shared = {
        "__eq__": equals,
        "__hash__": lambda self: hash(values(self)),
        "__repr__": _repr,
        "__setattr__": _set_once,
        "__delattr__": _refuse,
    }
    for name, method in shared.items():
        if vars(cls).get(name) is None:
            setattr(cls, name, method)
    return cls


@recursive_repr()
def _repr(self: Any) -> str:
    shown = ", ".join(f"{each.name}={getattr(self, each.name)!r}" for each in fields(self) if each.repr)
    return f"{type(self).__qualname__}({shown})"


def _set_once(self: Any, name: str, value: object) -> None:
    if name in self.__dict__ or name not in self.__dataclass_fields__:
        _refuse(self, name)
    self.__dict__[name] = value


def _refuse(self: object, name: str) -> None:
    raise FrozenInstanceError(f"{type(self).__name__} is frozen, so {name} cannot be changed")
