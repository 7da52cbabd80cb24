import io
import sys

from npulens.model.progress import bar_stream


def test_a_bar_keeps_off_stderr_only_in_a_notebook(monkeypatch):
    assert bar_stream() is sys.stderr
    of_kernel = type("OutStream", (io.StringIO,), {"__module__": "ipykernel.iostream"})
    monkeypatch.setattr(sys, "stderr", of_kernel())
    assert bar_stream() is sys.stdout
