import json

import pytest

from tests.readers.captures import TABLE, capture_events


@pytest.fixture
def capture(tmp_path):
    output = tmp_path / "worker_ascend_pt/ASCEND_PROFILER_OUTPUT"
    output.mkdir(parents=True)
    (output / "trace_view.json").write_text(json.dumps(capture_events()))
    (output / "kernel_details.csv").write_text(TABLE, newline="")
    (output.parent / "profiler_info_3.json").write_text('{"rank_id": "3"}')
    return output.parent


@pytest.fixture
def output(capture):
    return capture / "ASCEND_PROFILER_OUTPUT"
