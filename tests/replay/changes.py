"""Changes that both the simulator and `nl.what_if` can make, and how far the two agree."""

from dataclasses import replace

import polars as pl

import npulens as nl
from tests.replay.programs import COMPUTE, Synchronize
from tests.replay.recordings import recorded, run_as

_KERNELS = ("embedding", "mm", "gelu", "dropout", "add", "loss", "gelu_backward", "sgd")
CHANGES = [
    *(("kernels", scale) for scale in (0, 0.1, 0.5, 2, 5)),
    *(("collective", scale) for scale in (0, 0.5, 2, 6)),
    *(("host", scale) for scale in (0.1, 0.5, 3)),
    *((name, scale) for name in ("mm_kernel", "aten::mm", "DataLoader") for scale in (0, 4)),
    ("aten::item", 0),
]


def _selection(profile, what):
    """The expression for `nl.what_if`, and the same in the simulator's names."""
    if what == "kernels":
        return pl.col("name").str.ends_with("_kernel"), [f"{name}_kernel" for name in _KERNELS]
    if what == "collective":
        return pl.col("id").is_in(profile.collectives["slice"].implode()), [what]
    if what == "host":
        tracks = profile.tracks.filter(pl.col("kind").is_in(["host_ops", "task_queue"]))
        return pl.col("track").is_in(tracks["id"].implode()), [what]
    return pl.col("name") == what, [what]


def _knowable(form, program):
    """The program without what its trace cannot show."""
    # A queue's size shows only once it fills.
    if run_as(form, program).blocked_launches < 10:
        program = replace(program, queue_depth=10**6)
    if form == "ascend level0":
        # With no runtime calls, a wait outside any op shows only if it is long.
        read = Synchronize("aten::item", COMPUTE)
        steps = [
            [read if isinstance(each, Synchronize) else each for each in step]
            for step in program.steps
        ]
        program = replace(program, steps=steps)
    return program


def errors(form, program):
    """For each change, the worst error of a step against the changed program run again.

    Where the host never waits for the device, steps overlap, so their sum is compared.
    """
    program = _knowable(form, program)
    profile, found = recorded(form, program), {}
    for what, scale in CHANGES:
        where, names = _selection(profile, what)
        predicted = nl.what_if(profile, where, scale)["predicted_ns"].to_list()
        rerun = run_as(form, program, dict.fromkeys(names, scale)).step_ns
        if not program.is_synchronised:
            predicted, rerun = [sum(predicted)], [sum(rerun)]
        found[what, scale] = max(
            (ours / true - 1 for ours, true in zip(predicted, rerun, strict=True)), key=abs
        )
    return found
