import pytest
from hypothesis import settings

import npulens as nl

settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
settings.load_profile("repeatable")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Tests, and the kernels that they start, stay out of the user's own cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NPULENS_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def llama():
    return nl.sample("llama_cpu")


@pytest.fixture(scope="session")
def synthetic():
    return nl.sample("synthetic_ascend")


@pytest.fixture(autouse=True)
def no_cann_install(monkeypatch):
    monkeypatch.delenv("ASCEND_HOME_PATH", raising=False)
    monkeypatch.setattr("npulens.chips.lookup._DEFAULT_ROOTS", ())
