"""`profiler_metadata.json`, or a database's `META_DATA`: how the job was launched."""

from dataclasses import replace
from pathlib import Path

import msgspec

from npulens.errors import InputError
from npulens.model.profile import Capture
from npulens.readers.database.sqlite import is_database, open_database
from npulens.readers.settings import read_json


class _Group(msgspec.Struct):
    group_name: str
    global_ranks: list[int] = []


class _Metadata(msgspec.Struct):
    environment: dict[str, object] = msgspec.field(default={}, name="ENV_VARIABLES")
    distributed_args: dict[str, object] = {}
    parallel_group_info: dict[str, _Group] = {}


def with_metadata(capture: Capture, path: Path) -> Capture:
    metadata = _from_database(path) if is_database(path) else read_json(path, _Metadata)
    groups = metadata.parallel_group_info
    # A database names a collective's group by its key, and the side files by a hash of that.
    groups = groups | {group_hash(key): group for key, group in groups.items()}
    return replace(
        capture,
        environment={name: str(value) for name, value in metadata.environment.items()},
        parallel_sizes={
            name: size for name, size in metadata.distributed_args.items() if type(size) is int
        },
        group_names={key: group.group_name for key, group in groups.items()},
        group_ranks={key: each.global_ranks for key, each in groups.items() if each.global_ranks},
    )


def _from_database(path: Path) -> _Metadata:
    with open_database(path) as database:
        rows = database.read("META_DATA", name=("name", "text"), value=("value", "text"))
    try:
        members = {
            name: msgspec.json.decode(value)
            for name, value in rows.drop_nulls().iter_rows()
            if name in _Metadata.__struct_encode_fields__
        }
        return msgspec.convert(members, _Metadata)
    except msgspec.DecodeError as error:
        raise InputError(f"Table META_DATA of {path} cannot be read: {error}.") from None


def group_hash(key: str) -> str:
    high = low = 0
    for byte in key.encode():
        high, low = (high * 29 + byte) % 2**32, (low * 131 + byte) % 2**32
    return str(high << 32 | low)
