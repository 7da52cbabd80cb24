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


@pytest.fixture
def open_saved(browser):
    """Opens a saved page from disk. Any request or script error fails the test."""
    context = browser.new_context(viewport={"width": 1400, "height": 1000}, offline=True)
    problems = []

    def open_saved(path, fragment=""):
        page = context.new_page()
        own = (path.as_uri(), "data:", "blob:")
        page.on("request", lambda sent: sent.url.startswith(own) or problems.append(sent.url))
        page.on("pageerror", lambda error: problems.append(error.stack or error.message))
        # A request that the page's own policy stops shows only here.
        page.on("console", lambda line: line.type == "error" and problems.append(line.text))
        page.goto(path.as_uri() + fragment)
        return page

    yield open_saved
    context.close()
    assert problems == []
