"""`nl.fuse` on tiny models of many families, and on a pretrained one. It needs the `models` extra.

Saved patches are checked in a fresh process without npulens, against a strict stand-in.
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from importlib.util import find_spec
from pathlib import Path

import npulens as nl
from tests.bench.report import report

PRETRAINED = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPTS = ["What is the capital of France?", "Name three primes, and say why each one is prime."]
NEW_TOKENS, LENGTH = 24, 256


def in_fresh_process(module, *arguments):
    return json.loads(subprocess.check_output([sys.executable, "-m", module, *arguments]))


def families(names):
    import torch

    from tests.fusing.families import FAMILIES, KINDS, build, inputs

    torch.set_num_threads(1)
    names, reasons, lines = names or list(FAMILIES), {}, []
    with tempfile.TemporaryDirectory() as folder:
        for name in names:
            model = build(name)
            patch = nl.fuse(model, (), inputs(model, 2, 12, slice(-2, None)))
            patch.save(Path(folder, f"{name}.py"))
            reasons[name] = set(patch.sites.filter(status="refused")["reason"])
            lines.append(patch.code.count("\n"))
        results = in_fresh_process("tests.fusing.families", folder)
    changed = {name: result for name, result in results.items() if isinstance(result, str)}
    blocks, fused = 0, Counter()
    for name in names:
        expected = Counter(dict(zip(KINDS, FAMILIES[name]["blocks"], strict=True)))
        blocks += expected.total()
        if name in changed:
            print(f"  {name} CHANGED: {changed[name]}")
            continue
        for mode, calls in zip(("with", "without"), map(Counter, results[name]), strict=True):
            calls["rms_norm"] += calls.pop("add_rms_norm", 0)
            fused[mode] += (calls & expected).total()
            if mode == "with" and (missed := expected - calls):
                print(f"  {name} misses {dict(missed)}: {' '.join(sorted(reasons[name]))}")
    note = f"of {len(names)}"
    report("Models whose outputs or gradients changed", len(changed), "", at_most=0, note=note)
    for mode, count in fused.items():
        what, note = f"Blocks fused, {mode} gradients", f"{count} of {blocks}"
        report(what, 100 * count / blocks, "%", at_least=90, note=note)
    report("Lines in the median patch", sorted(lines)[len(lines) // 2], "")


def measure(work):
    """Prints the CPU seconds and peak memory of `pass` or `fuse`, and the changed tokens."""
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    from tests.fusing.checking import load_patch, strict

    model = AutoModelForCausalLM.from_pretrained(PRETRAINED, dtype=torch.float32)
    tokens = torch.randint(
        model.config.vocab_size, (1, LENGTH), generator=torch.Generator().manual_seed(0)
    )
    inputs = {"input_ids": tokens, "labels": tokens}
    found = {}
    for _ in range(2 if work == "pass" else 1):
        model.zero_grad()
        started = time.process_time()
        patch = model(**inputs).loss.backward() if work == "pass" else nl.fuse(model, (), inputs)
        found["seconds"] = time.process_time() - started
    found["peak_mb"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    if patch:
        tokenizer = AutoTokenizer.from_pretrained(PRETRAINED, padding_side="left")
        chats = [[{"role": "user", "content": prompt}] for prompt in PROMPTS]
        batch = tokenizer.apply_chat_template(
            chats, add_generation_prompt=True, padding=True, return_tensors="pt"
        )
        options = {"do_sample": False, "max_new_tokens": NEW_TOKENS, "min_new_tokens": NEW_TOKENS}
        expected = model.generate(**batch, **options)
        with tempfile.TemporaryDirectory() as folder:
            load_patch(patch.save(Path(folder, "npu_patch.py"))).apply(model)
        found["changed"] = int((model.generate(**batch, **options) != expected).sum())
        found["summary"] = f"{patch._summary()}; {strict.calls.total()} fused calls"
    print(json.dumps(found))


def pretrained():
    one, fuse = (in_fresh_process(__spec__.name, "--measure", work) for work in ("pass", "fuse"))
    report("Greedy tokens that changed", fuse["changed"], "", at_most=0, note=fuse["summary"])
    allowed = 10 * one["seconds"] + 10
    note = f"{fuse['seconds']:.1f} s; one pass takes {one['seconds']:.1f} s"
    report("Time against ten passes and 10 s", fuse["seconds"] / allowed, at_most=1, note=note)
    note = f"{fuse['peak_mb']:.0f} MB / {one['peak_mb']:.0f} MB"
    report("Peak memory against a pass", fuse["peak_mb"] / one["peak_mb"], at_most=2, note=note)


if __name__ == "__main__":
    match sys.argv[1:]:
        case _ if not find_spec("transformers"):
            print('Not run: nl.fuse is measured on models that need `pip install -e ".[models]"`.')
        case ["--measure", work]:
            measure(work)
        case ["--pretrained"]:
            pretrained()
        case []:
            # First, since a child's peak memory starts from its parent's.
            pretrained()
            families([])
        case ["--families", *names]:
            families(names)
