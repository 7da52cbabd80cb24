"""The sample profiles that ship with the package."""

from pathlib import Path

from npulens.errors import InputError
from npulens.graphs.model import Graph
from npulens.graphs.readers.load import load_graph
from npulens.model.profile import Profile
from npulens.readers.load import load

_FILES = {
    "llama_cpu": "llama_cpu.json.gz",
    "synthetic_ascend": "synthetic_ascend_pt",
    "synthetic_decode": "synthetic_decode_pt",
    "synthetic_graph": "synthetic_graph",
}


def sample(name: str = "llama_cpu") -> Profile:
    """Load a sample profile.

    `llama_cpu` is a real CPU recording of a small Llama-style training run.
    `synthetic_ascend` has the same host ops with modelled, not measured, NPU work.
    `synthetic_decode` is modelled in the same way: one prefill step and four decode steps.
    `synthetic_graph` is a modelled kernel table for `sample_graph`.
    """
    return load(sample_path(name), cache=False)


def sample_graph() -> Graph:
    """A small recommender of our own making, in the form of a GE dump. No compiler wrote it."""
    return load_graph(sample_path("synthetic_graph") / "ge_proto_Build.txt.gz")


def sample_path(name: str) -> Path:
    if name not in _FILES:
        raise InputError(f"There is no sample named {name!r}. Choose from: {', '.join(_FILES)}.")
    package = Path(__file__).parent
    in_wheel = package / "sample_files"
    return (in_wheel if in_wheel.is_dir() else package.parents[1] / "data/samples") / _FILES[name]
