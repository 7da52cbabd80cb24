import gzip
import json

import polars as pl
import pytest

import npulens as nl
from tests.corpus import ALEXNET, CORPUS, QWEN, SGLANG, VLLM, needs_corpus
from tests.traces import load_events

pytestmark = needs_corpus

BERT = CORPUS / "profiles/tracelens/h100/gaunernst_bert-small-uncased__1016001.json.gz"
QWEN3 = CORPUS / "profiles/msinsight/qwen3_job"
TINY = [CORPUS / f"models/{name}.json.gz" for name in ("bert", "gpt2", "llama", "phi3")]


def numbers(layers, phase):
    return layers.filter(phase=phase)["layer"].to_list()


@pytest.mark.parametrize(("path", "count"), [(QWEN, 24), (BERT, 4), (SGLANG, 36), (VLLM, 24)])
def test_inference_runs_each_layer_once(path, count):
    layers = nl.layers(path)
    assert layers.select("phase", "layer").rows() == [("forward", n) for n in range(count)]
    assert (layers["start_ns"].diff().shift(-1) >= layers["dur_ns"]).all()


@pytest.mark.parametrize("path", TINY, ids=lambda path: path.name)
def test_training_on_a_cpu_has_layers_but_no_device_time(path):
    layers = nl.layers(path)
    assert (numbers(layers, "forward"), numbers(layers, "backward")) == ([0, 1, 2], [2, 1, 0])
    assert layers["device_ns"].count() == layers["kernels"].count() == 0


@pytest.mark.parametrize("rank", [0, 2])
def test_a_pipeline_stage_runs_its_layers_for_each_micro_batch(rank):
    profile = nl.load(QWEN3 / f"rank_{rank}_ascend_pt")
    layers = nl.layers(profile)
    assert numbers(layers, "forward") == [*range(14)] * 2
    assert numbers(layers, "backward") == [*range(13, -1, -1)] * 2
    assert layers.select("phase", "kernels").unique().sort("kernels").rows() == [
        ("forward", 31),
        ("backward", 36),
    ]
    spanned = layers.join_where(
        profile.kernels.select(kernel_ns="start_ns", took_ns="dur_ns").join(
            profile.collectives.select(kernel_ns="start_ns"), on="kernel_ns", how="anti"
        ),
        pl.col("kernel_ns") >= pl.col("start_ns"),
        pl.col("kernel_ns") < pl.col("start_ns") + pl.col("dur_ns"),
    )
    assert spanned["took_ns"].sum() == layers["device_ns"].sum()


@pytest.mark.parametrize(("path", "count", "backlog"), [(QWEN, 24, 10), (BERT, 4, 0)])
@pytest.mark.parametrize("kept", [("kernel", "cuda_runtime", "cuda_driver", "cpu_op"), ("kernel",)])
def test_without_frames_the_same_layers_are_found(path, count, backlog, kept):
    """With no step marks either, the end of the pass before the capture is among them."""
    events = json.loads(gzip.decompress(path.read_bytes()))["traceEvents"]
    framed = nl.layers(path)
    layers = nl.layers(load_events([event for event in events if event.get("cat") in kept]))
    assert (framed["found_by"][0], layers["found_by"][0]) == ("frames", "attention")
    assert layers["layer"].to_list() == [*range(backlog), *range(count)]
    # Order does not show that BERT's norm closes a layer, so the first takes the embedding's.
    assert layers["kernels"].to_list()[1 - count :] == framed["kernels"].to_list()[1:]


def test_a_mixture_of_experts_is_told_from_an_mlp():
    experts, dense = nl.layers(VLLM), nl.layers(SGLANG)
    assert (experts["experts_ns"] > experts["device_ns"] / 2).all()
    assert experts["mlp_ns"].sum() == dense["experts_ns"].sum() == 0


def test_blocks_that_are_recomputed_in_pairs_keep_their_numbers():
    layers = nl.layers(CORPUS / "profiles/tracelens/mi300/resnet_act_checkpoint.json.gz")
    own, again = layers.filter(step=15).partition_by("is_recomputed")
    assert (own["layer"].to_list(), own["is_recomputed"][0]) == ([*range(8)], False)
    assert again["layer"].to_list() == [6, 7, 4, 5, 2, 3, 0, 1]


def test_utilisation_agrees_with_the_models_published_sizes():
    """The last 14 layers of Qwen3-0.6B and its head, on two sequences of 4,096 tokens."""
    hidden, query, key, inner, vocabulary, length = 1024, 2048, 1024, 3072, 151_936, 4096
    weights = 14 * hidden * (2 * query + 2 * key + 3 * inner) + hidden * vocabulary
    causal_attention = 14 * 3.5 * 2 * length * query
    flops = 2 * length * (6 * weights + causal_attention)
    step = nl.utilisation(QWEN3 / "rank_2_ascend_pt", ceilings={"cube_bf16_tflops": 250})
    assert step["flops"].item() == pytest.approx(flops, rel=0.001)
    assert step["utilisation"].item() == pytest.approx(flops / 250e12 / 0.81, rel=0.01)


def test_what_lies_outside_the_layers_makes_up_the_vendors_computing_time():
    folder = QWEN3 / "rank_2_ascend_pt"
    vendor = pl.read_csv(folder / "ASCEND_PROFILER_OUTPUT/step_trace_time.csv")
    parts = nl.LayersPanel(folder).parts.filter(~pl.col("part").str.contains("communication"))
    assert parts["dur_ns"].sum() == pytest.approx(vendor["Computing"].item() * 1000, rel=0.001)


def test_layers_with_a_sliding_window_differ_from_the_others():
    first = nl.LayersPanel(VLLM).differing.select("layers", "reason", "name").row(0)
    assert first == ([*range(0, 24, 2)], "extra", "kernel_unified_attention_2d")


def test_alexnet_has_no_repeating_block():
    with pytest.warns(UserWarning, match="no repeating block"):
        layers = nl.layers(ALEXNET)
    assert layers.is_empty()
    assert layers.schema == nl.layers(VLLM).schema


def test_a_finding_in_every_layer_is_one_row():
    findings = nl.advise(QWEN).filter(pl.col("title").str.contains("npu_swiglu"))
    assert findings["count"].to_list() == [24]
    assert "in each of 24 layers" in findings["advice"].item()
