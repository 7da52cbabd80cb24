"""Write the names of PyTorch's ops, against which users' rules are checked for spelling."""

import textwrap
from pathlib import Path

import torch

TARGET = Path(__file__).parents[1] / "widgets/npulens/advice/rules/built_in/aten_ops.txt"


def main() -> None:
    # `dir(torch.ops.aten)` lists only the ops that have been looked up.
    qualified = (name.partition(".")[0] for name in torch._C._dispatch_get_all_op_names())
    names = {name.removeprefix("aten::") for name in qualified if name.startswith("aten::")}
    # A rule's name for an op also stands for its in-place form.
    kept = sorted(name for name in names if not (name.endswith("_") and name[:-1] in names))
    TARGET.write_text(textwrap.fill(" ".join(kept), 100) + "\n")


if __name__ == "__main__":
    main()
