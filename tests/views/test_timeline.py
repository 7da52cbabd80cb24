from npulens.views.timeline.instants import instant_marks
from tests.traces import load_events, span


def test_a_crowd_of_instants_is_merged_and_all_are_counted():
    instants = [{"ph": "i", "name": "tick", "ts": n} for n in range(12_000)]
    marks = instant_marks(load_events([span("op", 0, 12_000), *instants]))
    assert 4_000 < marks.height <= 5_000
    assert marks["count"].sum() == 12_000
