import polars as pl

import npulens as nl
from npulens.readers.database.sqlite import open_database
from tests.corpus import CORPUS, needs_corpus
from tests.traces import launch, load_events, span

VENDOR_COLUMNS = {
    "computing_ns": "Computing",
    "communication_ns": "Communication",
    "exposed_communication_ns": "Communication(Not Overlapped)",
    "free_ns": "Free",
}


@needs_corpus
def test_figures_are_within_a_microsecond_of_the_vendors_on_every_capture():
    tables = sorted((CORPUS / "profiles").rglob("step_trace_time.csv"))
    with_kernels = [path for path in tables if path.with_name("kernel_details.csv").exists()]
    assert len(with_kernels) >= 9
    for path in with_kernels:
        for source in (path.parents[1], path.with_name("kernel_details.csv")):
            assert_agrees(nl.load(source), pl.read_csv(path), source)


@needs_corpus
def test_figures_are_within_a_microsecond_of_the_vendors_in_every_database():
    paths = sorted((CORPUS / "profiles").rglob("ascend_pytorch_profiler*.db"))
    assert len(paths) >= 5
    columns = ["step", "computing", "communication", "communication_not_overlapped", "free"]
    for path in paths:
        with open_database(path.with_name("analysis.db")) as database:
            vendor = database.read("StepTraceTime", **{name: (name, "float") for name in columns})
        vendor.columns = ["Step", *VENDOR_COLUMNS.values()]
        assert_agrees(nl.load(path), vendor, path)


def assert_agrees(profile, vendor, source):
    ours = nl.breakdown(profile)
    assert ours["step"].to_list() == vendor["Step"].to_list(), source
    for column, heading in VENDOR_COLUMNS.items():
        assert (ours[column] - vendor[heading] * 1000).abs().max() < 1000, (source, column)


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
