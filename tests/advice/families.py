"""The recordings of `data/record_families.py`, and what each is known to hold."""

import gzip
import json
from functools import cache
from pathlib import Path

import msgspec
import polars as pl

from tests.traces import load_text

DATA = Path(__file__).parents[2] / "data"
APIS = [
    f"torch_npu.npu_{name}"
    for name in ("fusion_attention", "rms_norm", "rotary_mul", "swiglu", "geglu")
]
BLOCKS = {
    name: dict(zip(APIS, family["blocks"], strict=True))
    for name, family in msgspec.toml.decode((DATA / "families.toml").read_bytes()).items()
}


@cache
def _text():
    return gzip.decompress((DATA / "families.json.gz").read_bytes()).decode()


@cache
def trace():
    return json.loads(_text())


def recording(*, shapes=True, modules=True):
    """All of them, a thread each, as if recorded with or without shapes and modules."""
    text = _text() if shapes else _text().replace('"Input ', '"Unread ')
    return load_text(text if modules else text.replace("nn.Module: ", ""))


def by_family(profile, matches):
    """Both APIs for attention count as the first."""
    api = pl.col("api").replace("torch_npu.npu_fused_infer_attention_score", APIS[0])
    families = profile.tracks.select(track="id", family="thread")
    return matches.join(families, on="track").with_columns(api, offered="api")
