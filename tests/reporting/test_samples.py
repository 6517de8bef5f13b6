from contract_court.engines.differences import ColumnDiff, Samples
from contract_court.reporting.samples import sample_table
from tests.support.results import changed, report


def test_the_column_that_moved_most_is_among_the_samples_wherever_it_stands():
    names = ("id", *"abcdef", "total")
    moved = [*(ColumnDiff(name, 10, 9) for name in "abcdef"), ColumnDiff("total", 100, 1)]
    samples = Samples(names, before=(("1",) * len(names),))

    table = sample_table(report("orders", changed(*moved, samples=samples)))

    assert table.columns == ("id", "a", "b", "c", "d", "total")
