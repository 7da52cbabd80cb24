import pytest

from tests.browser.lab import chromium, jupyter_lab


@pytest.fixture(scope="session")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="session")
def running_lab(browser, tmp_path_factory):
    with jupyter_lab(browser, tmp_path_factory.mktemp("lab")) as lab:
        yield lab


@pytest.fixture
def lab(running_lab):
    running_lab.errors.clear()
    yield running_lab
    assert running_lab.errors == []
