"""Pairs of small tables for checking a diff."""

from hypothesis import strategies as st

ROW = st.tuples(
    *(st.sampled_from(values) for values in ([None, 0, 1, 100], [None, "", "a", "A"], [None, 0.5, 1.0]))
)


@st.composite
def two_tables(draw):
    """A table and a shuffled copy, often with one small edit, as those are the hard ones to tell apart."""
    before = draw(st.lists(ROW, min_size=1, max_size=6))
    after = [list(row) for row in draw(st.permutations(before))]
    first, second, column = (draw(st.integers(0, n - 1)) for n in (len(after), len(after), 3))
    edit = draw(st.sampled_from(["none", "swap", "cell", "copy", "add"]))
    if edit == "swap":
        after[first][column], after[second][column] = after[second][column], after[first][column]
    elif edit == "cell":
        after[first][column] = draw(ROW)[column]
    elif edit == "copy":
        after[first] = after[second]
    elif edit == "add":
        after.append(after[first])
    return before, [tuple(row) for row in after]
