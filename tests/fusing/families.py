"""Tiny Hugging Face models of data/families.toml, and inputs for them. It needs no npulens.

Run as a script, it applies saved patches in a fresh process, and prints what each one calls.
"""

import json
import sys
from pathlib import Path

import msgspec
import torch
from transformers import AutoConfig, AutoModel, AutoModelForCausalLM, logging

from tests.fusing.checking import assert_same, load_patch

DATA = Path(__file__).parents[2] / "data"
sys.path.append(str(DATA))
from record_families import SIZES  # noqa: E402

KINDS = ("attention", "rms_norm", "rotary", "swiglu", "geglu")
FAMILIES = {
    name: family
    for name, family in msgspec.toml.decode((DATA / "families.toml").read_bytes()).items()
    if family.get("mode") in (None, "checkpoint")
}
FAMILIES["llama-checkpointed"]["blocks"] = FAMILIES["llama-sdpa"]["blocks"] = [2, 5, 4, 2, 0]
FAMILIES["llama-loss"] = {"type": "llama", "mode": "loss", "blocks": [2, 5, 4, 2, 0]}
logging.set_verbosity_error()


def build(name):
    family = FAMILIES[name]
    kind = family.get("type", name)
    default = AutoConfig.for_model(kind)
    known = {*default.to_dict(), *default.attribute_map}
    sizes = {key: size for size, keys in SIZES.items() for key in keys.split() if key in known}
    torch.manual_seed(0)
    model = (AutoModelForCausalLM if family.get("mode") == "loss" else AutoModel).from_config(
        AutoConfig.for_model(kind, **sizes | family.get("config", {})),
        attn_implementation=family.get("attention", "eager"),
        experts_implementation="eager",
    )
    for weight in model.parameters():
        # Norms start at exactly one or zero, which would hide a lost weight.
        weight.data += 0.1 * torch.randn_like(weight) * (weight.dim() == 1)
    if family.get("mode") == "checkpoint":
        model.gradient_checkpointing_enable()
    return model.train()


def inputs(model, batch, length, padding=slice(0)):
    generator = torch.Generator().manual_seed(length)
    if model.main_input_name == "pixel_values":
        return {"pixel_values": torch.randn(batch, 3, 32, 32, generator=generator)}
    tokens = torch.randint(3, 128, (batch, length), generator=generator)
    mask = torch.ones_like(tokens)
    mask[0, padding] = 0
    given = {"input_ids": tokens, "attention_mask": mask}
    if model.config.is_encoder_decoder:
        given["decoder_input_ids"] = tokens[:, : length // 2 + 1]
    if type(model).__name__.endswith("CausalLM") and length > 1:
        given["labels"] = tokens.masked_fill(mask == 0, -100)
    return given


def check(name, path):
    """The calls that the traced inputs make, with and without gradients. Raises on any change."""
    model, patched = build(name), load_patch(path).apply(build(name))
    assert list(patched.state_dict()) == list(model.state_dict())
    assert_same(model, patched, (), inputs(model, 3, 7, slice(-2, None)))
    model.eval(), patched.eval()
    for other in ((1, 1), (3, 17, slice(3))):
        assert_same(model, patched, (), inputs(model, *other))
    traced = inputs(model, 2, 12, slice(-2, None))
    return [assert_same(model, patched, (), traced, with_gradients=on) for on in (True, False)]


if __name__ == "__main__":
    torch.set_num_threads(1)
    found = {}
    for path in sorted(Path(sys.argv[1]).glob("*.py")):
        try:
            found[path.stem] = check(path.stem, path)
        except Exception as fault:
            found[path.stem] = f"{type(fault).__name__}: {' '.join(str(fault).split())[:200]}"
    assert "npulens" not in sys.modules
    print(json.dumps(found))
