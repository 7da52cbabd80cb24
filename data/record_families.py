"""Record the models of families.toml and the blocks of written_out.py into families.json.gz.

Each is one thread of one trace, named after it, with only the events that rules read.
"""

import gzip
import json
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import torch
from torch.profiler import ProfilerActivity, profile
from transformers import AutoConfig, AutoModel, AutoModelForCausalLM
from written_out import BLOCKS, X

HERE = Path(__file__).parent
# Each size under every name that some architecture has for it.
SIZES = {
    0: "pad_token_id",
    1: "bos_token_id n_group topk_group first_k_dense_replace",
    2: """eos_token_id num_hidden_layers num_layers num_decoder_layers encoder_layers decoder_layers
        num_key_value_heads num_local_experts num_experts n_routed_experts num_experts_per_tok""",
    4: "num_attention_heads num_heads encoder_attention_heads decoder_attention_heads",
    8: "rotary_dim patch_size qk_rope_head_dim qk_nope_head_dim",
    16: "head_dim d_kv d_head v_head_dim kv_lora_rank q_lora_rank",
    32: "image_size",
    48: "moe_intermediate_size shared_expert_intermediate_size",
    64: "hidden_size d_model word_embed_proj_dim embedding_size pooler_hidden_size",
    96: "intermediate_size d_ff d_inner ffn_dim hidden_dim encoder_ffn_dim decoder_ffn_dim",
    128: "vocab_size",
}
KEPT_ARGUMENTS = ("Input Dims", "Input type", "Input Strides", "Concrete Inputs", "Sequence number")

Event = dict[str, Any]


def model_run(name: str, family: dict[str, Any]) -> Callable[[], object]:
    model_type, mode = family.get("type", name), family.get("mode")
    default = AutoConfig.for_model(model_type)
    known = {*default.to_dict(), *default.attribute_map}
    sizes = {key: size for size, keys in SIZES.items() for key in keys.split() if key in known}
    config = AutoConfig.for_model(model_type, **sizes | family.get("config", {}))
    model = (AutoModelForCausalLM if mode == "generate" else AutoModel).from_config(
        config,
        attn_implementation=family.get("attention", "eager"),
        experts_implementation=family.get("experts", "eager"),
    )
    tokens = torch.randint(3, 128, (2, 12))
    inputs = {"input_ids": tokens, "attention_mask": torch.ones_like(tokens).tril(10)}
    if model.main_input_name == "pixel_values":
        inputs = {"pixel_values": torch.randn(2, 3, 32, 32)}
    if config.is_encoder_decoder:
        inputs["decoder_input_ids"] = tokens[:, :10]
    if mode == "generate":
        model.eval().to(torch.bfloat16)
        options = {"min_new_tokens": 2, "max_new_tokens": 2} | family.get("generate", {})
        return partial(model.generate, tokens[:1], **options)
    if mode == "checkpoint":
        model.gradient_checkpointing_enable()

    def train() -> None:
        with torch.autocast("cpu", enabled=mode == "autocast"):
            loss = model.train()(**inputs)[0].sum()
        loss.backward()

    return train


def train_block(block: Callable[[torch.Tensor], torch.Tensor]) -> None:
    block(X).sum().backward()


def record(run: Callable[[], object]) -> list[Event]:
    with profile(activities=[ProfilerActivity.CPU], record_shapes=True, with_stack=True) as trace:
        run()
    with tempfile.TemporaryDirectory() as folder:
        trace.export_chrome_trace(f"{folder}/trace.json")
        events = json.loads(Path(folder, "trace.json").read_bytes())["traceEvents"]
    return [event for event in events if event["ph"] == "X"]


def thinned(events: list[Event]) -> Iterator[Event]:
    """Modules, annotations and ops, without the ops inside an `aten::` op."""
    op_end = 0.0
    for event in sorted(events, key=lambda event: (event["ts"], -event["dur"])):
        if event["cat"] == "cpu_op" and event["ts"] >= op_end:
            if event["name"].startswith("aten::"):
                op_end = event["ts"] + event["dur"]
            yield event
        elif event["cat"] == "user_annotation" or event["name"].startswith("nn.Module: "):
            yield event


def as_thread(events: list[Event], tid: int, name: str) -> list[Event]:
    """Only order and nesting matter, so each time becomes its rank, which compresses well."""
    times = sorted({time for e in events for time in (e["ts"], e["ts"] + e["dur"])})
    rank = {time: index for index, time in enumerate(times)}
    thread = {"pid": 1, "tid": tid}
    return [
        thread | {"ph": "M", "name": "thread_name", "args": {"name": name}},
        *(
            thread
            | {key: event[key] for key in ("ph", "cat", "name")}
            | {"args": {key: event["args"][key] for key in KEPT_ARGUMENTS if key in event["args"]}}
            | {"dur": rank[event["ts"] + event["dur"]] - rank[event["ts"]], "ts": rank[event["ts"]]}
            for event in events
        ),
    ]


def write(path: Path, runs: dict[str, Callable[[], object]], **labels: object) -> None:
    events = [
        event
        for tid, (name, run) in enumerate(runs.items())
        for event in as_thread(list(thinned(record(run))), tid, name)
    ]
    text = json.dumps(labels | {"traceEvents": events}, separators=(",", ":"))
    path.write_bytes(gzip.compress(text.encode(), mtime=0))


def main() -> None:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    families = msgspec.toml.decode((HERE / "families.toml").read_bytes())
    runs = {name: model_run(name, family) for name, family in families.items()}
    runs |= {name: partial(train_block, block) for name, (block, _) in BLOCKS.items()}
    written_out = {name: rules for name, (_, rules) in BLOCKS.items()}
    write(HERE / "families.json.gz", runs, writtenOut=written_out)


if __name__ == "__main__":
    main()
