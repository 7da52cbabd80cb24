"""Loading, against `json.load` of the same file."""

import json

import npulens as nl
from tests.bench import inputs
from tests.bench.report import report, seconds

if __name__ == "__main__":
    path = inputs.large_trace()
    baseline = seconds(lambda: json.loads(path.read_bytes()))
    first = seconds(lambda: nl.load(path, progress=False))
    report("First load / json.load", first / baseline, at_most=0.5)
