import polars as pl
import pytest

import npulens as nl
from tests.corpus import CORPUS, needs_corpus
from tests.traces import launch, load_events, span

VENDOR_COLUMNS = {
    "computing_ns": "Computing",
    "communication_ns": "Communication",
    "exposed_communication_ns": "Communication(Not Overlapped)",
    "free_ns": "Free",
}


@needs_corpus
@pytest.mark.parametrize(
    "pattern",
    [
        "msinsight/pytorch/text/level0/rank0*",
        "msinsight/pytorch/text/level1/rank1*",
        "msinsight/st/level2/rank*",
        "oam-tools/*_pt",
    ],
)
def test_figures_are_within_a_microsecond_of_the_vendors(pattern):
    (folder,) = (CORPUS / "profiles").glob(pattern)
    vendor = pl.read_csv(folder / "ASCEND_PROFILER_OUTPUT/step_trace_time.csv")
    ours = nl.breakdown(nl.load(folder))
    assert ours["step"].to_list() == vendor["Step"].to_list()
    for column, heading in VENDOR_COLUMNS.items():
        assert (ours[column] - vendor[heading] * 1000).abs().max() < 1000


def test_work_belongs_to_the_step_that_launched_it():
    profile = load_events(
        [
            span("ProfilerStep#1", 0, 50),
            span("ProfilerStep#2", 50, 50),
            *launch(1, 1, 60, 20),
            *launch(2, 2, 70, 30, name="ncclKernel_AllReduce"),
            *launch(3, 51, 110, 5),
            *launch(4, 52, 112, 8),
        ]
    )
    assert nl.breakdown(profile).select("step", *VENDOR_COLUMNS).rows() == [
        (1, 20_000, 30_000, 20_000, 10_000),
        (2, 10_000, 0, 0, 0),
    ]


def test_without_steps_the_step_is_null_and_without_a_device_there_is_no_row(llama):
    assert nl.breakdown(load_events(launch(1, 0, 5, 2)))["step"].to_list() == [None]
    assert nl.breakdown(llama).is_empty()
