"""Record mixtures of experts, training and generating, into mixtures.json.gz.

Each has two layers of experts and is one thread, named `model/implementation/mode`.
"""

from collections.abc import Callable
from itertools import product

import torch
from expert_loops import DISPATCHES, two_layers
from record_families import HERE, model_run, write

MODELS = {
    "mixtral": {"num_local_experts": 4},
    "qwen3_moe": {"num_experts": 4, "num_local_experts": 4},
    "deepseek_v3": {"num_key_value_heads": 4, "head_dim": 8, "first_k_dense_replace": 0}
    | {"n_routed_experts": 8, "num_local_experts": 8, "n_group": 2},
    "gpt_oss": {"num_local_experts": 4},
}
IMPLEMENTATIONS = ("eager", "batched_mm", "grouped_mm")
MODES = ("train", "generate")
SAMPLING = {"do_sample": True, "top_k": 20, "top_p": 0.9, "temperature": 0.7}


def main() -> None:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    runs: dict[str, Callable[[], object]] = {}
    for model, experts, mode in product(MODELS, IMPLEMENTATIONS, MODES):
        family = {"mode": mode, "experts": experts, "config": MODELS[model], "generate": SAMPLING}
        runs[f"{model}/{experts}/{mode}"] = model_run(model, family)
    for dispatch, mode in product(DISPATCHES, ("train", "eval")):
        runs[f"modules/{dispatch.__name__}/{mode}"] = two_layers(dispatch, mode == "train")
    write(HERE / "mixtures.json.gz", runs)


if __name__ == "__main__":
    main()
