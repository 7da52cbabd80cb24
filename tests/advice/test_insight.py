from collections import Counter

import pytest

import npulens as nl
from npulens.advice.matching.ops.top_level import top_level_ops
from npulens.advice.rules.insight import insight_rules
from tests.corpus import expected_cases
from tests.traces import launch, load_events, ops, span

TRACES = expected_cases("profiles/expected.json", lambda e: e["kind"] in ("kineto", "ascend_json"))


def hits(events):
    return nl.matches(load_events(events), rules="insight")


def test_each_of_the_55_rules_fires_on_its_own_sequence():
    assert len(set(insight_rules())) == 55
    for rule in insight_rules():
        names = [step[-1] for step in rule.steps]
        found = hits([span(name, 10 * i, 5) for i, name in enumerate(names)])
        assert (rule.sequence in found["rule"]) == ("dropout" not in names)


@pytest.mark.parametrize(("path", "expected"), TRACES)
def test_rows_of_real_traces_are_the_vendors_plus_those_it_loses(path, expected):
    profile = nl.load(path)
    top = top_level_ops(profile)
    assert top.height == expected["top_level_ops"]
    last_ops = set(top.group_by("track").last()["id"])
    rows = nl.matches(profile, rules="insight").select("api", "slices").rows()
    kept = Counter(api.split(" / ")[0] for api, ids in rows if ids[-1] not in last_ops)
    assert kept == expected["insight_rows"]
    assert len(rows) - kept.total() == expected["insight_rows_lost_at_tail"]


@pytest.mark.parametrize(("path", "expected"), expected_cases("models/insight_rows.json"))
def test_rows_of_tiny_models_are_the_vendors(path, expected):
    assert Counter(nl.matches(nl.load(path), rules="insight")["api"]) == expected


def test_a_match_stays_on_one_thread_and_among_top_level_ops():
    assert hits(ops("rsqrt", tid=1) + ops("mul", tid=2, start=10)).is_empty()
    assert hits([span("aten::norm", 0, 99), *ops("rsqrt mul", start=1)]).is_empty()
    assert hits([span("nn.Module", 0, 99), *ops("rsqrt mul", start=1)]).height == 1


def test_a_match_carries_the_time_of_its_ops_and_of_their_kernels():
    events = [*ops("rsqrt mul neg"), *launch(1, 1, 40, 7), *launch(2, 11, 50, 2)]
    events += [*launch(3, 21, 60, 100), span("custom", 6, 3), *launch(4, 7, 200, 100)]
    row = hits(events).select("start_ns", "dur_ns", "host_ns", "device_ns", "kernels", "note")
    assert row.rows() == [(0, 15_000, 10_000, 9_000, 2, "CANN 7.0+")]


def test_device_time_is_unknown_without_kernels():
    assert hits(ops("gelu"))["device_ns"].to_list() == [None]
