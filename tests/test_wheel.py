"""The built package, installed apart from the checkout. It borrows only its dependencies."""

import json
import os
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

ROOT = Path(__file__).parents[1]
USE = """
import npulens as nl
from nbconvert import get_exporter
from npulens.samples import sample_path

assert nl.sample().slices.height
print(nl.__file__, get_exporter("npulens").__name__, sample_path("synthetic_ascend"), sep="\\n")
"""


def test_a_wheel_built_from_the_sdist_works_without_node(tmp_path):
    environment = os.environ | {
        "PATH": "",
        "PYTHONPATH": "",
        "JUPYTER_PATH": f"{sys.prefix}/share/jupyter",
    }

    def run(*command):
        options = {"cwd": tmp_path, "env": environment, "text": True}
        return subprocess.check_output(command, **options)

    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT)
    venv.create(tmp_path / "venv")
    python, wheel = tmp_path / "venv/bin/python", next(tmp_path.glob("*.whl"))
    run(
        sys.executable,
        "-m",
        "pip",
        "--python",
        python,
        "install",
        "--no-deps",
        "--no-compile",
        wheel,
    )
    installed = next(tmp_path.glob("venv/lib/*/site-packages"))
    (installed / "dependencies.pth").write_text(sysconfig.get_path("purelib"))

    module, exporter, sample = run(python, "-c", USE).splitlines()
    assert Path(module).is_relative_to(installed)
    assert exporter == "NpulensExporter"
    run(python.with_name("npulens"), "report", sample, "-o", "report.html")
    assert "<title>synthetic_ascend_pt</title>" in (tmp_path / "report.html").read_text("utf-8")
    notices = (installed / "npulens/static/THIRD_PARTY_NOTICES.txt").read_text("utf-8")
    bundled = json.loads((ROOT / "package.json").read_text())["dependencies"]
    assert [name for name in bundled if f"\n{name} " not in notices] == []
