import pytest

from tests.jobs import load_here
from tests.readers.captures import write_json
from tests.traces import span


def gloo_job(folder, first_ends_us):
    """Two stages by two replicas. As in gloo, no call names its peer."""
    for rank, end in enumerate(first_ends_us):
        first, second = ("send", "recv") if rank < 2 else ("recv", "send")
        events = [
            span("ProfilerStep#1", 1000, 200_000, cat="user_annotation"),
            span(f"gloo:{first}", end - 50, 50, cat="user_annotation"),
            span(f"gloo:{second}", 150_000, 50, cat="user_annotation"),
        ]
        info = {"backend": "gloo", "rank": rank, "world_size": 4}
        write_json(folder / f"rank{rank}.json", {"distributedInfo": info, "traceEvents": events})
    return load_here(folder)


@pytest.mark.parametrize(
    ("first_ends_us", "pipelines"),
    [
        pytest.param([20_000, 20_400, 20_500, 20_100], [[0, 2], [1, 3]], id="jitter"),
        pytest.param([20_000, 23_000, 23_100, 21_000], [[0, 2], [1, 3]], id="late wake-up"),
        pytest.param([20_000, 60_000, 20_100, 60_100], [[0, 2], [1, 3]], id="in order"),
        pytest.param([20_000, 60_000, 60_100, 20_100], [[0, 3], [1, 2]], id="crossed"),
    ],
)
def test_replicas_pair_in_rank_order_unless_their_times_clearly_disagree(
    tmp_path, first_ends_us, pipelines
):
    groups = gloo_job(tmp_path, first_ends_us).groups
    assert groups.filter(name="pp")["ranks"].to_list() == pipelines
