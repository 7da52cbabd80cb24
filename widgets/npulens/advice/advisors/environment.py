"""Environment variables that the profiler recorded with a harmful value.

Those that help only against one fault, such as the allocator's, are named by that fault's finding.
"""

import polars as pl

from npulens.advice.findings import no_occurrences, occurrences
from npulens.model.profile import Profile

_LOG_LEVELS = {"0": "debug", "1": "info", "2": "warning"}
_RDMA_DEFAULTS = {"HCCL_RDMA_TC": "132", "HCCL_RDMA_SL": "4"}


def environment_variables(profile: Profile) -> pl.DataFrame:
    values = {name: value.strip() for name, value in profile.capture.environment.items()}
    faults: dict[str, tuple[str, str]] = {}
    if values.get("ASCEND_LAUNCH_BLOCKING") == "1":
        faults["ASCEND_LAUNCH_BLOCKING"] = (
            "host",
            "It is meant for debugging: the host waits for each operator, and the task queue is "
            "off. Unset it and profile again before following other advice.",
        )
    if level := _LOG_LEVELS.get(values.get("ASCEND_GLOBAL_LOG_LEVEL", "")):
        faults["ASCEND_GLOBAL_LOG_LEVEL"] = (
            "host",
            f"CANN logs at the {level} level, which slows launches. The default, 3, logs errors.",
        )
    if profile.collectives.height and values.get("HCCL_ALGO"):
        faults["HCCL_ALGO"] = (
            "communication",
            "It fixes the algorithm between servers. Unset, HCCL picks one for each size.",
        )
    may_use_rdma = profile.traffic.is_empty() or "RDMA" in profile.traffic["transport"]
    for name, default in _RDMA_DEFAULTS.items():
        if (
            profile.collectives.height
            and may_use_rdma
            and values.get(name) not in (None, "", default)
        ):
            faults[name] = (
                "communication",
                f"The default is {default}. Another value must match the priority on which the "
                "network has flow control, or packets are dropped and sent again.",
            )
    if not faults:
        return no_occurrences()
    rows = [
        {"title": f"{name} is set to {values[name]}", "code": f"unset {name}"}
        | {"area": area, "advice": advice}
        for name, (area, advice) in faults.items()
    ]
    return occurrences(pl.DataFrame(rows), advisor="environment")
