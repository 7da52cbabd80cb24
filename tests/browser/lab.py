"""Drives a real JupyterLab in Chromium."""

import ast
import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import nbformat
from jupyter_client import BlockingKernelClient
from playwright.sync_api import expect, sync_playwright

TIMEOUT_MS = 60_000
QUIET_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]
SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "docmanager-extension/plugin": {"autosave": False},
}

expect.set_options(timeout=20_000)


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        path = shutil.which("chromium") or shutil.which("chromium-browser")
        browser = playwright.chromium.launch(executable_path=path, args=QUIET_FLAGS)
        yield browser
        browser.close()


@contextmanager
def jupyter_lab(browser, home, width=1400, height=1100):
    """A Lab with one notebook open. Everything it writes goes under `home`."""
    for name, values in SETTINGS.items():
        path = home / "config/lab/user-settings/@jupyterlab" / f"{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(values))
    kernel = {"name": "python3", "display_name": "Python 3"}
    cells = [nbformat.v4.new_code_cell()]
    notebook = nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel})
    nbformat.write(notebook, home / "test.ipynb")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    token = secrets.token_hex()
    flags = f"--no-browser --allow-root --expose-app-in-browser --ip=127.0.0.1 --port={port}"
    folders = {f"JUPYTER_{name.upper()}_DIR": str(home / name) for name in ("config", "runtime")}
    with (home / "server.log").open("w") as log:
        server = subprocess.Popen(
            [
                sys.executable,
                "-m",
                "jupyterlab",
                *flags.split(),
                "--LabApp.extension_manager=readonly",
            ],
            cwd=home,
            env=os.environ | folders | {"JUPYTER_TOKEN": token},
            stdout=log,
            stderr=log,
        )
    page = browser.new_page(viewport={"width": width, "height": height})
    try:
        _wait_for_port(port, server)
        page.set_default_timeout(TIMEOUT_MS)
        page.goto(f"http://127.0.0.1:{port}/lab/tree/test.ipynb?token={token}")
        lab = Lab(page, home)
        yield lab
        lab.kernel.stop_channels()
    finally:
        page.close()
        server.terminate()
        server.wait()


def _wait_for_port(port, server):
    while server.poll() is None:
        with socket.socket() as client:
            if client.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.2)
    raise RuntimeError("JupyterLab did not start; see server.log")


class Lab:
    def __init__(self, page, home):
        self.page = page
        self.home = home
        self.errors = []
        self.wait_until_idle()
        page.on("pageerror", lambda error: self.errors.append(error.stack or error.message))
        page.evaluate("jupyterapp.shell.collapseLeft()")
        self.kernel = BlockingKernelClient()
        self.kernel.load_connection_file(str(next(home.glob("runtime/kernel-*.json"))))
        self.kernel.start_channels()
        self.kernel.wait_for_ready(TIMEOUT_MS / 1000)

    def wait_until_idle(self):
        self.page.locator("#jp-main-statusbar").get_by_text("Idle").wait_for()

    def run_cell(self, code):
        """Replace the first cell, run it, and return the locator of its output."""
        output = self.start_cell(code)
        self.page.evaluate("window.cellRun")
        assert "Traceback" not in output.inner_text(), output.inner_text()
        return output

    def start_cell(self, code):
        """The same, without waiting for the cell to finish."""
        self.wait_until_idle()
        self.page.evaluate(
            """(code) => {
                const notebook = jupyterapp.shell.currentWidget.content;
                notebook.activeCellIndex = 0;
                notebook.activeCell.model.sharedModel.setSource(code);
                notebook.activeCell.model.outputs.clear();
                window.cellRun = jupyterapp.commands.execute("notebook:run-cell");
            }""",
            f"import npulens as nl; {code}",
        )
        return self.page.locator(".jp-Cell-outputArea").first

    def python(self, expression="None", *, run=""):
        """Run statements in the notebook's kernel, and evaluate an expression to a literal."""
        reply = self.kernel.execute_interactive(
            run,
            user_expressions={"value": f"repr(({expression}))"},
            timeout=TIMEOUT_MS / 1000,
            output_hook=lambda _: None,
        )["content"]
        assert reply["status"] == "ok", reply.get("evalue")
        value = reply["user_expressions"]["value"]
        assert value["status"] == "ok", value.get("evalue")
        return ast.literal_eval(ast.literal_eval(value["data"]["text/plain"]))

    def expect_python(self, expression, expected):
        """Wait for the kernel to hear from the browser."""
        deadline = time.monotonic() + 20
        while (value := self.python(expression)) != expected and time.monotonic() < deadline:
            self.page.wait_for_timeout(50)
        assert value == expected

    def set_theme(self, name):
        command = "theme => jupyterapp.commands.execute('apputils:change-theme', {theme})"
        self.page.evaluate(command, f"JupyterLab {name}")
        self.page.locator(f"body[data-jp-theme-name='JupyterLab {name}']").wait_for(
            state="attached"
        )
        self.page.locator("#jupyterlab-splash").wait_for(state="detached")
