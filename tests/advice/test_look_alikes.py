"""Really records blocks and their look-alikes, with each kind of evidence."""

import json
from functools import cache

import polars as pl
import pytest

import npulens as nl

torch = pytest.importorskip("torch")

from tests.advice import look_alikes as blocks  # noqa: E402

LEVELS = ("order", "shapes", "data flow")
BLOCKS = blocks.LOOK_ALIKES | blocks.TOLD_ONLY_BY_DATA_FLOW
for rows in (blocks.REAL, blocks.PROVEN_ONLY_BY_DATA_FLOW, blocks.LOSSES):
    BLOCKS |= {name: row[0] for name, row in rows.items()}


def as_ascend_records_it(path):
    """Shapes and dtypes as texts, and no arguments, strides or ids."""
    trace = json.loads(path.read_text())
    for args in (event.get("args", {}) for event in trace["traceEvents"]):
        for key in ("Concrete Inputs", "Input Strides", "Record function id"):
            args.pop(key, None)
        if "Input Dims" in args:
            flat = [[] if list in map(type, dims) else dims for dims in args["Input Dims"]]
            args["Input Dims"] = ";\r\n".join(",".join(map(str, dims)) for dims in flat)
            args["Input type"] = ";\r\n".join(args["Input type"])
    path.write_text(json.dumps(trace))


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    @cache
    def recorded(level, like_ascend):
        folder, observer = tmp_path_factory.mktemp("run"), None
        if level == "data flow":
            observer = torch.profiler.ExecutionTraceObserver()
            observer.register_callback(str(folder / "any name.json"))
        options = {"record_shapes": level != "order", "execution_trace_observer": observer}
        x = blocks.X.clone().requires_grad_()
        with torch.profiler.profile(**options) as recording:
            for name, block in BLOCKS.items():
                with torch.profiler.record_function(name):
                    block(x)
                # These part one block from the next.
                for _ in range(4):
                    torch.zeros(1).exp()
                x.cumprod(0)
            (blocks.unit(x.cumprod(0), 0) * x).sum().backward()
        recording.export_chrome_trace(str(folder / "trace.json"))
        if like_ascend:
            as_ascend_records_it(folder / "trace.json")
        profile = nl.load(folder / "trace.json", cache=False)
        assert profile.warnings == []
        spans = profile.slices.filter(category="user_annotation").select(
            "start_ns", block="name", end_ns=pl.col("start_ns") + pl.col("dur_ns")
        )
        rows = nl.matches(profile).join_asof(spans, on="start_ns")
        return rows.filter(pl.col("start_ns") < pl.col("end_ns"))

    return lambda name, level, like_ascend=False: recorded(level, like_ascend).filter(block=name)


def fitting(rows):
    return rows.filter(fit="fits")["rule"].to_list()


@pytest.mark.parametrize("name", blocks.LOOK_ALIKES)
def test_no_look_alike_fits(found, name):
    for level in LEVELS:
        assert fitting(found(name, level)) == [], level
        assert fitting(found(name, level, like_ascend=True)) == [], level
    # Otherwise it is no look-alike.
    assert found(name, "order").height


@pytest.mark.parametrize("name", blocks.REAL)
def test_a_real_block_fits_once_its_formula_is_shown(found, name):
    _, rule, words = blocks.REAL[name]
    told = [found(name, level).select("rule", "evidence", "fit").rows() for level in LEVELS]
    has_formula = rule in ("rms_norm", "swiglu", "swiglu_separate", "rotary", "rotary_interleaved")
    fits = ("unknown", "unknown" if has_formula else "fits", "fits")
    assert told == [[(rule, *pair)] for pair in zip(LEVELS, fits, strict=True)]
    assert all(words in found(name, level)["code"][0] for level in LEVELS[1:])


@pytest.mark.parametrize("name", blocks.TOLD_ONLY_BY_DATA_FLOW)
def test_data_flow_refuses_what_shapes_cannot(found, name):
    assert found(name, "data flow")["fit"].to_list() == ["does not fit"]
    (row,) = found(name, "shapes").to_dicts()
    assert (row["fit"], "which op feeds which" in row["fit_reason"]) == ("unknown", True)


@pytest.mark.parametrize("name", blocks.PROVEN_ONLY_BY_DATA_FLOW)
def test_data_flow_finds_and_proves_what_shapes_cannot(found, name):
    rules = blocks.PROVEN_ONLY_BY_DATA_FLOW[name][1]
    rows = found(name, "data flow").select("rule", "fit", "evidence").rows()
    assert rows == [(rule, "fits", "data flow") for rule in rules]
    assert fitting(found(name, "shapes")) != rules


@pytest.mark.parametrize("name", blocks.LOSSES)
def test_a_cross_entropy_fits_only_with_the_options_of_its_snippet(found, name):
    fits = blocks.LOSSES[name][1]
    assert [found(name, level)["fit"].to_list() for level in LEVELS] == [[], fits, fits]


def test_only_a_scattered_sites_own_ops_count(found):
    assert found("norm interrupted", "data flow")["slices"].list.len().to_list() == [6]


@pytest.mark.parametrize(
    ("name", "level", "fit", "words"),
    [
        ("norm over channels", "shapes", "does not fit", "`mean` is given 1. The mean must be"),
        ("norm of fourth powers", "shapes", "does not fit", "`pow` is given 4."),
        ("norm", "order", "unknown", "must be over the last axis"),
        ("rotary with its sign flipped", "shapes", "unknown", "pass -sin"),
        ("rotary with its sign flipped", "data flow", "does not fit", "pass -sin"),
        ("attention and its weights", "shapes", "unknown", "not used elsewhere"),
        ("attention and its weights", "data flow", "does not fit", "`softmax` is also used"),
    ],
)
def test_the_reason_says_what_is_wrong_or_what_to_check(found, name, level, fit, words):
    (row,) = found(name, level).to_dicts()
    assert (row["fit"], words in row["fit_reason"]) == (fit, True), row["fit_reason"]


def test_an_execution_trace_gives_the_arguments_that_ascend_does_not_record(found):
    (row,) = found("norm", "shapes", like_ascend=True).to_dicts()
    assert (row["fit"], "exponent before the mean" in row["fit_reason"]) == ("unknown", True)
    for name in ("norm", "gate", "attention", "rotary"):
        assert found(name, "data flow", like_ascend=True)["fit"].to_list() == ["fits"], name


def test_a_gate_on_another_tensor_is_no_match_by_data_flow(found):
    assert found("sigmoid times another tensor", "data flow").is_empty()
