"""What a profile did not record, and so what the advice cannot say."""

import polars as pl

from npulens.model.lookup import recorded_args, recorded_stacks, tensor_uses
from npulens.model.profile import Profile

# Options hold for a whole capture, so its first ops tell.
_OPS_SAMPLED = 2000


def coverage_notes(profile: Profile) -> list[str]:
    """One sentence for each thing that is missing, with the profiler option that records it."""
    is_op = pl.col("name").str.starts_with("aten::")
    ops = profile.slices.lazy().filter(is_op).head(_OPS_SAMPLED).collect()["id"]
    if ops.is_empty():
        has_rules = profile.capture.is_ascend and profile.kernels.height
        return [
            "This profile has no aten:: ops to match. Graph mode and msprof do not record them: "
            "profile in eager mode with ProfilerActivity.CPU among the activities.",
            *(["Fusions that its kernels show are in the advice."] if has_rules else []),
        ]
    recorded = pl.DataFrame(
        [recorded_args(profile).gather(ops), recorded_stacks(profile).gather(ops)]
    )
    notes = []
    if not recorded["args"].str.contains("Input Dims", literal=True).any():
        notes.append(
            "No shapes were recorded, so fit is unknown and matches rest on names. "
            "Profile with record_shapes=True."
        )
    elif tensor_uses(profile).is_empty():
        has_scalars = recorded["args"].str.contains("Concrete Inputs", literal=True).any()
        missing = "No data flow was" if has_scalars else "Neither data flow nor axes were"
        notes.append(
            f"{missing} recorded, so look-alikes cannot all be ruled out. "
            "Record with nl.record(execution_trace=True)."
        )
    if recorded["call_stack"].count() == 0 and "python_frames" not in profile.tracks["kind"]:
        notes.append(
            "No stacks were recorded, so source lines and modules are unknown. "
            "Profile with with_stack=True."
        )
    total, unlinked = profile.kernels.height, profile.kernels["launcher"].null_count()
    if not total:
        notes.append(
            "No kernels were recorded, so device time is unknown. "
            "Add ProfilerActivity.NPU to the activities."
        )
    elif unlinked:
        notes.append(
            f"{unlinked:,} of {total:,} kernels have no recorded launch and count in no match."
        )
    return notes
