import json

import polars as pl
import pytest

import npulens as nl
from npulens.model.work_steps import device_work
from npulens.replay.steps import replay_of
from tests.corpus import SGLANG, VLLM, needs_corpus
from tests.traces import launch, load_events, process, span

PREFILL, DECODE = "execute_context_2(90)_generation_0(0)", "execute_context_0(0)_generation_2(2)"
FACTS = ("kind", "batch_size", "tokens")


def mark(name, ts, dur=50, **place):
    return span(name, ts, dur, cat="user_annotation", **place)


def served(*steps):
    """A step every millisecond, whose one kernel takes the time given."""
    events = []
    for place, (name, kernel_us) in enumerate(steps):
        ts = 1000 * place
        events += [mark(name, ts), *launch(place + 1, ts + 5, ts + 10, kernel_us, name="gemm")]
    return events


@pytest.mark.parametrize(
    ("name", "facts"),
    [
        (PREFILL, ("prefill", 2, 90)),
        ("execute_context_1(100)_generation_3(6)", ("mixed", 4, 106)),
        (
            "execute_7_context_0(sq0sk0sqsq0sqsk0)_generation_7(sq7sk90sqsq7sqsk90)",
            ("decode", 7, 7),
        ),
        ("execute_context_0(0)_generation_0(0)", (None, 0, 0)),
        ("execute_new_1_cached_5", ("mixed", 6, None)),
        ("step[DECODE bs=32]", ("decode", 32, 32)),
        ("step[EXTEND bs=15 toks=15360 c_sqsq=9]", ("prefill", 15, 15360)),
        ("step[TARGET_VERIFY bs=4]", ("decode", 4, None)),
        ("step[MIXED bs=3]", ("mixed", 3, None)),
    ],
)
def test_an_annotation_describes_its_step(name, facts):
    assert load_events([mark(name, 0)]).steps.select("step", *FACTS).rows() == [(0, *facts)]


def test_other_annotations_are_no_steps():
    names = ["execute_model", "step[DRAFT_EXTEND bs=4]", "step[3]", "ProfilerStep#x"]
    assert load_events([mark(name, 100 * at) for at, name in enumerate(names)]).steps.is_empty()


def test_the_profilers_steps_keep_their_numbers_and_gain_a_kind():
    outer = [span(f"ProfilerStep#{7 + place}", 1000 * place, 900) for place in range(2)]
    steps = load_events(outer + served((PREFILL, 9), (DECODE, 9))).steps
    assert steps.select("step", *FACTS).rows() == [(7, "prefill", 2, 90), (8, "decode", 2, 2)]


def test_one_profiler_step_around_everything_gives_way_unless_it_trains():
    events = [span("ProfilerStep#0", 0, 5000), *served((PREFILL, 9), (DECODE, 9))]
    assert load_events(events).steps["kind"].to_list() == ["prefill", "decode"]
    backward = span("autograd::engine::evaluate_function: MmBackward0", 4000, 5)
    assert load_events([*events, backward]).steps["kind"].to_list() == ["mixed"]


def test_merged_ranks_share_their_steps():
    events = [mark(DECODE, 100 * step + pid, pid=pid) for step in range(2) for pid in (1, 2)]
    assert load_events(events).steps.select("step", "dur_ns", *FACTS).rows() == [
        (step, 51_000, "decode", 2, 2) for step in range(2)
    ]


def test_chosen_steps_keep_their_numbers(tmp_path):
    path = tmp_path / "trace.json"
    path.write_text(json.dumps(served((PREFILL, 9), (DECODE, 9), (DECODE, 9))))
    profile = nl.load(path, steps=[2])
    assert profile.steps.select("step", "kind").rows() == [(2, "decode")]
    assert nl.breakdown(profile)["step"].to_list() == [2]


def test_statistics_and_verdict_keep_the_kinds_apart():
    profile = load_events(served((PREFILL, 800), (DECODE, 4), (DECODE, 6)))
    both = nl.operator_stats(profile, of="kernels")
    assert both.select("kind", "mean_ns").rows() == [("decode", 5000), ("prefill", 800_000)]
    assert nl.operator_stats(profile, of="kernels", kind="decode")["total_ns"].item() == 10_000
    with pytest.raises(nl.InputError, match="only decode and prefill steps"):
        nl.operator_stats(profile, kind="mixed")
    limit, sentence = replay_of(profile).verdict
    assert limit == "compute"
    assert "810 µs prefill step. Decode is limited by the host" in sentence
    assert "mean decode step" in sentence


def test_the_operator_table_has_a_row_for_each_kind():
    table = nl.OperatorTable(load_events(served((PREFILL, 800), (DECODE, 4), (DECODE, 6))))
    scope = {"startNs": 0, "endNs": 10**9, "isStep": False}
    rows = table._source.data.groupings.table("kernels/name", scope)["rows"]
    assert rows.select("label", "mean_ns").rows() == [
        ("gemm (prefill)", 800_000),
        ("gemm (decode)", 5000),
    ]


def test_the_verdict_warns_of_the_profilers_cost_once():
    sentence = replay_of(load_events(served((PREFILL, 1), (DECODE, 1)))).verdict.sentence
    assert (sentence.count("is limited by the host"), sentence.count("the profiler itself")) == (
        2,
        1,
    )


def test_runs_are_compared_in_one_kind():
    before = load_events(served((PREFILL, 800), (DECODE, 20), (DECODE, 20)))
    after = load_events(served((PREFILL, 700), (PREFILL, 700), (DECODE, 10), (DECODE, 10)))

    def change(comparison):
        return comparison.operators(of="kernels").select("before_ns", "after_ns").row(0)

    decoding = nl.compare(before, after)
    assert change(decoding) == (20_000, 10_000)
    assert any("Only the decode steps" in warning for warning in decoding.warnings)
    assert change(nl.compare(before, after, kind="prefill")) == (800_000, 700_000)


@pytest.mark.parametrize("has_execute_tasks", [True, False])
def test_ascend_replays_belong_to_the_step_that_launched_them(has_execute_tasks):
    events = [*map(process, range(1, 4), ["Python", "CANN", "Ascend Hardware"])]
    for step in range(3):
        link = {"connection_id": 40 + step}
        events += [
            mark(DECODE, 100 * step),
            span("AscendCL@aclmdlRIExecuteAsync", 100 * step + 5, 5, cat=None, pid=2, **link),
        ]
        # The device is so far behind that all replays run after the last step has begun.
        ts = 250 + 30 * step
        if has_execute_tasks:
            events.append(span("MODEL_EXECUTE", ts, 1, cat=None, pid=3, **link))
        for task in (1, 2):
            ids = {"Task Type": "AI_CORE", "Model Id": 48, "Task Id": task}
            events.append(span("MatMul", ts + 5 * task, 4, cat=None, pid=3, tid=9, **ids))
    eager = {"Task Type": "AI_CORE", "Model Id": 4294967295}
    profile = load_events([*events, span("ArgMax", 340, 1, cat=None, pid=3, **eager)])
    assert profile.kernels["is_replayed"].to_list() == [True] * 6 + [False]
    assert device_work(profile)["step"].to_list() == [0, 0, 1, 1, 2, 2, 2]


@needs_corpus
@pytest.mark.parametrize(("path", "replayed"), [(VLLM, 421), (SGLANG, 544)])
def test_real_decode_steps(path, replayed):
    profile = nl.load(path)
    assert profile.steps.select(FACTS).rows() == [("decode", 32, 32)]
    assert profile.kernels.select(pl.sum("is_replayed")).item() == replayed
    assert device_work(profile)["step"].unique().to_list() == [0]
