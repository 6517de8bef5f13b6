import pickle
from copy import deepcopy
from dataclasses import FrozenInstanceError, dataclass, field, replace
from functools import cached_property

import pytest

from contract_court.frozen import frozen


@frozen
class Ours:
    name: str
    size: int = 1
    note: str = field(default="", compare=False, repr=False)

    @cached_property
    def upper(self):
        return self.name.upper()


@dataclass(frozen=True)
class Theirs:
    name: str
    size: int = 1
    note: str = field(default="", compare=False, repr=False)

    @cached_property
    def upper(self):
        return self.name.upper()


@pytest.mark.parametrize("kind", [Ours, Theirs])
def test_it_behaves_as_a_frozen_dataclass(kind):
    value = kind("a", note="unseen")
    assert (value.upper, repr(value), hash(value)) == (
        "A",
        f"{kind.__name__}(name='a', size=1)",
        hash(("a", 1)),
    )
    assert value == kind("a") == deepcopy(value) == pickle.loads(pickle.dumps(value))
    assert value not in (replace(value, size=2), ("a", 1), (Theirs if kind is Ours else Ours)("a"))
    for name in ("name", "size", "other"):
        with pytest.raises(FrozenInstanceError):
            setattr(value, name, 2)
    with pytest.raises(FrozenInstanceError):
        del value.name
