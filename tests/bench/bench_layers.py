"""Finding layers in kernel tables of a million kernels and of a tenth of that, in CPU time."""

import sys
import time

import npulens as nl
from npulens.analysis.layer_summary import LayerSummary
from tests.bench import inputs
from tests.bench.report import report
from tests.layers.tables import DENSE, EXPERTS, TRAINING, served, table_text

_CONVOLUTIONS = "Conv2D BNTrainingUpdate Relu Conv2D BNTrainingUpdate Add Relu "
STEPS = {
    "serving": served(DENSE, *[EXPERTS] * 47),
    "training": TRAINING,
    "no attention": f"TransData MaxPool {_CONVOLUTIONS * 30} AvgPool MatMulV2",
}


def table_of(name, kernels):
    def write(path):
        path.write_text(table_text(*[STEPS[name]] * (kernels // len(STEPS[name].split()))))

    return inputs.kept(f"kernel_details_{name.replace(' ', '_')}_{kernels}.csv", write)


def cpu_seconds(work):
    started = time.process_time()
    work()
    return time.process_time() - started


def per_million(path):
    """CPU seconds for `nl.layers`, and then for the panel: the least of three fresh profiles."""

    def once():
        profile = nl.load(path)
        millions = profile.kernels.height / 1e6
        finding_s = cpu_seconds(lambda: nl.layers(profile))
        return finding_s / millions, cpu_seconds(lambda: summarise(profile)) / millions

    return tuple(map(min, zip(*(once() for _ in range(3)), strict=True)))


def summarise(profile):
    summary = LayerSummary(profile)
    return summary.parts, summary.typical, summary.differing, summary.outside


def main(kernels=1_000_000):
    for name in STEPS:
        small_s, _ = per_million(table_of(name, kernels // 10))
        large_s, panel_s = per_million(table_of(name, kernels))
        note = f"{panel_s:.2f} s more for the panel"
        report(f"nl.layers per million kernels: {name}", large_s, "s", at_most=1, note=note)
        report("The same for ten times the kernels", 10 * large_s / small_s, at_most=11)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
