import polars as pl

from npulens.views.core.level_of_detail import RowIndex
from tests.traces import load_events, span


def test_narrow_slices_merge_into_the_longest_and_wide_ones_stay():
    events = [span("a", 0, 1), span("b", 2, 3), span("c", 6, 1), span("wide", 8, 50)]
    block = RowIndex(load_events(events)).block(0, 100_000, 10_000, max_marks=2)
    assert block.marks.select("name", "start_ns", "end_ns", "count").rows() == [
        ("b", 0, 7_000, 3),
        ("wide", 8_000, 58_000, 1),
    ]
    assert block.resolution_ns == 10_000


def test_a_block_keeps_its_budget_and_accounts_for_every_slice(synthetic):
    block = RowIndex(synthetic).block(0, synthetic.duration_ns, 1, max_marks=500)
    assert block.marks.height <= 500
    assert block.marks["count"].sum() == synthetic.slices.height


def test_a_small_window_is_exact(synthetic):
    rows, start, end = RowIndex(synthetic), 5_000_000, 5_200_000
    block = rows.block(start, end, 1000, rows=list(range(rows.row_counts[0])))
    inside = synthetic.slices.filter(
        pl.col("start_ns") <= end, pl.col("start_ns") + pl.col("dur_ns") >= start, track=0
    )
    assert block.resolution_ns == 0
    assert sorted(block.marks["id"]) == inside["id"].to_list()
