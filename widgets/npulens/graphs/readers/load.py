"""Opens a graph file of any supported format, told apart by content."""

import codecs
import gzip
import os
import re
import zlib
from collections.abc import Callable
from pathlib import Path

from npulens.errors import InputError
from npulens.graphs.collector import collector_paused
from npulens.graphs.model import Graph
from npulens.graphs.readers.ge import read_ge_proto
from npulens.graphs.readers.ge_onnx import read_ge_onnx
from npulens.graphs.readers.onnx_model import read_onnx_binary, read_onnx_text
from npulens.graphs.readers.tensorflow import read_tf_binary, read_tf_text, read_torchair_pbtxt

_GZIP_MAGIC = b"\x1f\x8b"
_HEAD_BYTES = 1 << 20
# How the first node gives its type.
_FIRST_NODE = re.compile(
    rb"""\bop(?:(?P<ge>\s*:?\s*[{<])|(?P<tf>\s*:\s*["'])|_type\s*:\s*["'](?P<ge_onnx>ge:|subgraph)?)"""
)
_FOREIGN = (
    "line 1: this is not a graph file. npulens reads ge_proto_*.txt, ge_onnx_*.pbtxt, TorchAir's "
    ".txt and .pbtxt, TensorFlow GraphDefs and ONNX models. DUMP_GE_GRAPH=2 makes GE write dumps"
)


@collector_paused()
def load_graph(path: str | os.PathLike[str]) -> Graph:
    """Read a GE or TorchAir dump, a TensorFlow GraphDef or an ONNX model, plain or gzipped.

    Damage that leaves the rest usable is listed in `Graph.warnings`; worse raises `InputError`.
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"load_graph takes the path of a file, not a {type(path).__name__}.")
    file = Path(path).expanduser()
    if file.is_dir():
        dumps = sorted(file.glob("**/ge_proto*_Build.txt*"))
        example = f", such as {dumps[-1]}" if dumps else ""
        raise InputError(f"{file} is a folder. Name one graph file{example}.")
    try:
        with file.open("rb") as raw:
            stream = gzip.GzipFile(fileobj=raw) if raw.peek().startswith(_GZIP_MAGIC) else raw
            head = stream.read(_HEAD_BYTES).removeprefix(codecs.BOM_UTF8)
            graph = _reader_for(head)(head + stream.read())
        if not any(subgraph.nodes for subgraph in graph.subgraphs):
            raise InputError(_FOREIGN)
    except InputError as error:
        raise InputError(f"{file.name}, {error}.") from error.__cause__
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{file.name} is a cut-off or damaged gzip file: {error}.") from None
    except OSError as error:
        raise InputError(f"{file} cannot be read: {error.strerror}.") from error
    return graph


def _reader_for(head: bytes) -> Callable[[bytes], Graph]:
    if not head.strip():
        raise InputError("line 1: the file is empty")
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InputError("line 1: the file is in UTF-16. Save it as UTF-8")
    # Version 1 and then a long message, where ONNX has its producer's name.
    if re.match(rb"\x08\x01\x12[\x80-\xff]", head):
        raise InputError("byte 1: this is a TensorFlow SavedModel. Export its GraphDef instead")
    # Binary messages start with field 1: a number in ONNX, and a node with its name in TensorFlow.
    if head.startswith(b"\x08"):
        return read_onnx_binary
    if re.match(rb"\n[\x80-\xff]*[\x00-\x7f]\n", head) and b"\x12" in head[:4096]:
        return read_tf_binary
    head = re.sub(rb"(?m)^#.*", b"", head)
    first = _FIRST_NODE.search(head)
    if not re.match(rb"\s*\w+\s*[:{<]", head) or not first:
        raise InputError(_FOREIGN)
    if first["tf"]:
        return read_torchair_pbtxt if re.search(rb"""["']\[[io]\]""", head) else read_tf_text
    return read_ge_proto if first["ge"] else read_ge_onnx if first["ge_onnx"] else read_onnx_text
