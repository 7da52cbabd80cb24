"""Follows "Add a panel" of docs/development.md in a copy of the project."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.browser.explorer import ExplorerPage, explore
from tests.browser.lab import jupyter_lab
from tests.traces import span

ROOT = Path(__file__).parents[2]
EVENTS = [span("aten::neg", 0, 5), span("aten::mm", 10, 60), span("aten::abs", 80, 20)]
HEADER_AND_OVERLAY = """
  header: {
    below(context) {
      const rows = answerAfterFirstPicture(context, () => context.store.source.ask("longest", {}));
      return () => rows.value && html`<p>Longest: ${rows.value[0].name}</p>`;
    },
  },
  overlay: () => (lanes) => {
    const [left, right] = lanes.extent({ startNs: 10_000, endNs: 70_000 });
    const row = lanes.rowOf(0, 0);
    return row && svg`<rect class="drawn" stroke="red" x=${left} width=${right - left}
      y=${row.topPx} height=${row.heightPx} />`;
  },
} satisfies"""


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


@pytest.fixture
def project(tmp_path, monkeypatch):
    for folder in ("js", "tests", "widgets"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    for name in ("node_modules", "package.json", "tsconfig.json"):
        (tmp_path / name).symlink_to(ROOT / name)
    guide = (ROOT / "docs/development.md").read_text()
    for text, name in re.findall(r"```\w+\n((?:#|//) (\S+/longest/\S+)\n.*?)```", guide, re.S):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    views, js = tmp_path / "widgets/npulens/views", tmp_path / "js"
    (views / "longest/__init__.py").touch()
    edit(views / "__init__.py", "\nimport ", "\nimport npulens.views.longest.questions\nimport ")
    imported = 'import { longestFeature } from "./longest/feature";\nimport '
    edit(js / "features.ts", "import ", imported)
    edit(js / "features.ts", "] as const", "longestFeature] as const")

    edit(js / "longest/feature.ts", "} satisfies", HEADER_AND_OVERLAY)
    edit(js / "longest/feature.ts", "{ html }", "{ html, svg }")
    edit(js / "longest/feature.ts", "{ latestAnswer,", "{ answerAfterFirstPicture, latestAnswer,")

    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "widgets"))
    subprocess.run([sys.executable, "-m", "tests.question_types"], cwd=tmp_path, check=True)
    for script in ("typecheck", "build"):
        subprocess.run(["npm", "run", "--silent", script], cwd=tmp_path, check=True)
    return tmp_path


def assert_explorer_has_the_feature(view):
    expect(view.root).to_contain_text("Longest: aten::mm")
    view.tab("Longest")
    assert view.after(view.button("aten::mm").click) == (-2_000, 82_000)
    drawn, selected = (view.canvas.locator(each) for each in (".drawn", ".npl-selected"))
    for name in ("x", "y", "width", "height"):
        expect(drawn).to_have_attribute(name, selected.get_attribute(name))


def test_a_new_panel_works_live_linked_saved_and_still(project, browser, open_saved):
    with jupyter_lab(browser, project) as lab:
        (project / "trace.json").write_text(json.dumps(EVENTS))
        assert_explorer_has_the_feature(explore(lab, "'trace.json'"))

        output = lab.run_cell(
            "from npulens.views.longest.widget import LongestPanel; "
            "nl.explore('trace.json').save('page.html'); "
            "panel, timeline = LongestPanel('trace.json'), nl.Timeline('trace.json'); "
            "nl.link(panel, timeline); panel"
        )
        output.get_by_role("button", name="aten::abs").click()
        lab.expect_python("timeline.selection['name'].to_list()", ["aten::abs"])
        assert "<td>aten::mm</td>" in lab.python("panel._repr_mimebundle_()[0]['text/html']")
        assert lab.errors == []
    assert_explorer_has_the_feature(ExplorerPage(open_saved(project / "page.html")))
