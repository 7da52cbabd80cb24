"""Real third-party profiles, which lie beside the checkout and are read in place."""

import json
import os
from pathlib import Path

import pytest

CORPUS = Path(__file__).resolve().parents[2] / "shared/corpus"
ALEXNET = CORPUS / "profiles/msinsight/pytorch/text/level1/rank0_ascend_pt"
QWEN = CORPUS / "profiles/tracelens/h100/Qwen_Qwen1.5-0.5B-Chat__1016005.json.gz"
VLLM = CORPUS / "profiles/tracelens/inference/vllm_decode_full/graph_execution.json.gz"
SGLANG = CORPUS / "profiles/tracelens/inference/sglang_decode/sglang_Qwen3-8B_decode.json.gz"

_IS_REQUIRED = CORPUS.is_dir() or bool(os.environ.get("CI"))

needs_corpus = pytest.mark.skipif(not _IS_REQUIRED, reason=f"no corpus of real files at {CORPUS}")


def expected_cases(table, keep=lambda figures: True):
    """A test parameter pair (path, figures) for each entry of a table of expected results."""
    if not _IS_REQUIRED:
        return [pytest.param(None, None, marks=needs_corpus)]
    entries = json.loads((CORPUS / table).read_text(encoding="utf-8"))
    folder = (CORPUS / table).parent
    return [
        pytest.param(folder / name, figures, id=name)
        for name, figures in entries.items()
        if keep(figures)
    ]
