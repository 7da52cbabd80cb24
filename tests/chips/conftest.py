import pytest


@pytest.fixture(autouse=True)
def no_cann_install(monkeypatch):
    monkeypatch.delenv("ASCEND_HOME_PATH", raising=False)
    monkeypatch.setattr("npulens.chips.lookup._DEFAULT_ROOTS", ())
