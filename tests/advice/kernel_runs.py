"""Kernel tables written one kernel a line: `Type µs inputs > outputs`.

In `Cast 9 8,4:bf16 > 8,4` the result is fp32. A type in lower case is a collective, and
`- 50` is a gap.
"""

import csv
import io

import polars as pl

from npulens.advice.advise import ranked
from npulens.advice.advisors.kernel_sequences import kernel_sequences
from npulens.advice.rules.rulebook import kernel_rules
from tests.traces import load_text

_DTYPES = {"bf16": "DT_BF16", "": "FLOAT", "int": "INT64", "bool": "BOOL"}
_HEADER = ["Name", "Type", "Accelerator Core", "Start Time(us)", "Duration(us)", "Stream ID"]
_OPERANDS = ["Input Shapes", "Input Data Types", "Output Shapes", "Output Data Types"]
_COUNTERS = ["Block Dim", "aicore_time(us)", "aic_total_cycles", "cube_utilization(%)"]


def table(lines, *, has_shapes=True, has_counters=False):
    """With counters, its matmuls show a chip of 24 cores at 1,800 MHz."""
    text, now = io.StringIO(), 1000
    writer = csv.writer(text)
    writer.writerow(_HEADER + _OPERANDS + _COUNTERS)
    for line in filter(None, map(str.strip, lines.splitlines())):
        head, _, outputs = line.partition(">")
        kind, dur, *inputs = head.split()
        if kind == "-":
            now += int(dur)
            continue
        operands, counters = ["N/A"] * 4, ["N/A"] * 4
        if kind[0].islower():
            row = [f"hcom_{kind}__1_{now}_1", f"hcom_{kind}_", "HCCL", now, dur, "N/A"]
        else:
            row = [kind, kind, "AI_CORE" if "MatMul" in kind else "AI_VECTOR_CORE", now, dur, 2]
            operands = [*_tensors(inputs), *_tensors(outputs.split())] if has_shapes else operands
            if has_counters and "MatMul" in kind:
                counters = [24, dur, int(dur) * 1800 * 24, 100]
        writer.writerow(row + operands + counters)
        now += int(dur)
    return load_text(text.getvalue(), "kernel_details.csv")


def _tensors(words):
    parts = [word.partition(":") for word in words]
    return f'"{";".join(p[0] for p in parts)}"', ";".join(_DTYPES[p[2]] for p in parts)


def _sites(profile, rules):
    return kernel_sequences(profile, kernel_rules(rules), pl.Series(dtype=pl.Int64))


def found(lines, *, rules=None, **options):
    """The rows that `advise` gives for kernel rules, without the cost of its other advisors."""
    profile = table(lines, **options)
    sites = _sites(profile, rules)
    return ranked(profile, sites).to_dicts() if sites.height else []


def titles(lines, *, rules=None, **options):
    return sorted(set(_sites(table(lines, **options), rules)["title"]))
