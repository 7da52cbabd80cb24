"""The passes on 50,000 nodes, their growth from a quarter of that, and the first picture."""

import random
import tempfile
from functools import partial
from pathlib import Path

import npulens as nl
from tests.bench.report import report, seconds
from tests.browser.lab import chromium, jupyter_lab
from tests.corpus import CORPUS

NODES = 50_000
RESNET = CORPUS / "graphs/ge_proto_00000062_Build.txt.gz"


def training_graph(count):
    """Runs of TF and AI Core nodes, with weights, near skips, and far ones to the forward half."""
    rng = random.Random(0)
    builder = nl.GraphBuilder()
    names = [builder.add("x", "Data", shape=[64, 3], dtype="float16")]
    length = count * 4 // 5
    engine = "AIcoreEngine"
    for index in range(1, length):
        if rng.random() < 0.15:
            engine = rng.choice(["AIcoreEngine", "AIcoreEngine", "DNN_VM_AICPU"])
        skip = names[length - index] if 2 * index > length + 1 else rng.choice(names[-8:])
        inputs = [names[-1], skip]
        if index % 4 == 0:
            inputs.append(builder.add(f"w{index}", "Const", shape=[3], dtype="float16"))
        op_type = rng.choice(["Add"] * 8 + ["ReduceSumD", "ConcatD"])
        shape = [rng.randrange(2, 200), rng.randrange(2, 20)]
        name = f"layer{index // 100}/n{index}"
        names.append(
            builder.add(name, op_type, *inputs, shape=shape, engine=engine, attrs={"axes": [1]})
        )
    return builder.build()


def long_kernel(count):
    """One auto-fused kernel, all of which follows the Concat and so is copied."""
    builder = nl.GraphBuilder()
    builder.add("load", "Load", builder.add("x", "Data", shape=[4, 10], dtype="float32"))
    builder.add("split", "Split", "load", shapes=[[4, 5]] * 2)
    last = builder.add("concat", "Concat", "split:0", "split:1", shape=[8, 5])
    for index in range(count):
        last = builder.add(f"n{index}", "Abs", last)
    builder.add("store", "Store", last)
    return builder.build()


def passes():
    for what, run, make in [
        ("TF clustering", nl.cluster_tf_ops, training_graph),
        ("Reduce axis merging", nl.merge_reduce_axes, training_graph),
        ("Split/concat, judging copies", nl.eliminate_split_concat, training_graph),
        ("Split/concat, rewriting one kernel", nl.eliminate_split_concat, long_kernel),
    ]:
        small, large = (
            min(seconds(partial(run, graph)) for _ in range(3))
            for graph in map(make, (NODES // 4, NODES))
        )
        report(f"{what}, {NODES:,} nodes", large, "s", at_most=2)
        report(f"{what}, time per node against a quarter", large / small / 4, at_most=1.5)


def first_pictures():
    with (
        tempfile.TemporaryDirectory() as home,
        chromium() as browser,
        jupyter_lab(browser, Path(home)) as lab,
    ):

        def draw(graph):
            lab.run_cell(f"nl.GraphView({graph})").locator("[data-drawn]").wait_for()

        draw("nl.sample_graph()")
        if RESNET.exists():
            report(
                "ResNet-50 dump, from its file to drawn",
                seconds(lambda: draw(repr(str(RESNET)))),
                "s",
                at_most=3,
            )
        root = str(Path(__file__).parents[2])
        lab.python(run=f"import sys; sys.path.append({root!r})")
        lab.python(
            run=f"from {__spec__.name} import training_graph; large = training_graph({NODES})"
        )
        report(f"{NODES:,} nodes, drawn folded", seconds(lambda: draw("large")), "s")


if __name__ == "__main__":
    passes()
    first_pictures()
