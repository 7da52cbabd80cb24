"""Large traces tiled from real ones. Each is made once and kept outside the repository."""

import gzip
import json
import os
import subprocess
import sys
import tempfile
from decimal import Decimal
from pathlib import Path

import msgspec

from tests.corpus import ALEXNET, CORPUS, QWEN

FOLDER = Path(tempfile.gettempdir(), "npulens-bench")
# Benchmarks, and the kernels that they start, stay out of the user's own cache.
os.environ["NPULENS_CACHE_DIR"] = str(FOLDER / "cache")

_LARGE_BYTES = 444_000_000
_VARIATIONS = {
    b".py(": b"_%d.py(",
    b'"Input Dims": "': b'"Input Dims": "%d,',
    b'"name": "aclnn': b'"name": "aclnn%d',
    b'"name": "hcom_allReduce__': b'"name": "hcom_allReduce__%d',
}
_KINETO_IDS = ("correlation", "External id", "Sequence number", "Ev Idx")


def large_trace():
    """200 AlexNet steps on Ascend: 444 MB, 2.0 M events."""
    return ascend_trace(200)


def tenth_trace():
    return ascend_trace(20)


def ascend_trace(copies):
    tool = CORPUS.parent / "tools/tile_trace.py"
    source = ALEXNET / "ASCEND_PROFILER_OUTPUT/trace_view.json"
    command = [sys.executable, tool, source, str(copies)]
    return kept(f"ascend_{copies}.json", lambda path: subprocess.run([*command, path], check=True))


def varied_trace():
    """The large trace, in which each step has its own kernel names, shapes and stacks."""
    return kept("ascend_varied.json", _vary)


def kineto_trace():
    """Qwen on an H100, repeated to the size of the large trace."""
    return kept("kineto.json", _tile_kineto)


def kept(name, make):
    """The path of an input, which `make` writes unless an earlier run did."""
    path = FOLDER / name
    if not path.exists():
        FOLDER.mkdir(exist_ok=True)
        partial = path.with_name(f"{os.getpid()}.{name}")
        make(partial)
        partial.replace(path)
    return path


def _vary(path):
    step_bytes = large_trace().stat().st_size // 200
    with large_trace().open("rb") as source, path.open("wb") as out:
        for step, text in enumerate(iter(lambda: source.read(step_bytes), b"")):
            for old, new in _VARIATIONS.items():
                text = text.replace(old, new % step)
            out.write(text)


def _tile_kineto(path):
    trace = json.loads(gzip.decompress(QWEN.read_bytes()), parse_float=Decimal)
    events = trace.pop("traceEvents")
    metadata = [event for event in events if event["ph"] == "M"]
    timed = [event for event in events if event["ph"] != "M"]
    times = [event["ts"] for event in timed]
    period_us = int(max(times) - min(times)) + 1000
    encode = msgspec.json.Encoder(decimal_format="number").encode

    def lines(events):
        return b",\n".join(msgspec.json.format(encode(event), indent=0) for event in events)

    with path.open("wb") as out:
        out.write(encode(trace)[:-1] + b', "traceEvents": [\n' + lines(metadata))
        copy = 0
        while out.tell() < _LARGE_BYTES:
            out.write(b",\n" + lines(_moved(e, copy * period_us, copy * 10**6) for e in timed))
            copy += 1
        out.write(b"\n]}")


def _moved(event, by_us, by_id):
    moved = event | {"ts": event["ts"] + by_us}
    if "id" in event:
        moved["id"] += by_id
    if args := event.get("args"):
        moved["args"] = args | {key: args[key] + by_id for key in _KINETO_IDS if key in args}
    return moved
