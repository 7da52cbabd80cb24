"""The process groups that a `torch.profiler` trace declares in `distributedInfo`."""

import json
import re
from dataclasses import replace

import msgspec

from npulens.model.profile import Capture

_INFO = re.compile(r'"distributedInfo"\s*:\s*(?=\{)')


class _Group(msgspec.Struct):
    pg_name: str
    pg_desc: str = "undefined"
    ranks: list[int] = []


class _Info(msgspec.Struct):
    world_size: int | None = None
    pg_config: list[_Group] = []


def with_process_groups(capture: Capture, envelope: str) -> Capture:
    """`envelope` is the text around the events, which need not be whole JSON."""
    if not (found := _INFO.search(envelope)):
        return capture
    try:
        info = msgspec.convert(json.JSONDecoder().raw_decode(envelope, found.end())[0], _Info)
    except (ValueError, RecursionError, msgspec.ValidationError):
        return capture
    groups = info.pg_config
    return replace(
        capture,
        parallel_sizes={"world_size": info.world_size} if info.world_size else {},
        group_names={each.pg_name: each.pg_desc for each in groups if each.pg_desc != "undefined"},
        group_ranks={each.pg_name: each.ranks for each in groups if each.ranks},
    )
