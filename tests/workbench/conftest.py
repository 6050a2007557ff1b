import importlib.util

import pytest

from tests.workbench import browsing


# For each module, because Playwright keeps an event loop running that other tests must not meet.
@pytest.fixture(scope="module")
def browser(missing):
    if browsing.find_chromium() is None:
        missing("There is no Chromium. Install it, or set CHROMIUM to a Chrome executable.")
    with browsing.chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def server(browser, missing, tmp_path_factory):
    if importlib.util.find_spec("jupyterlab") is None:
        missing("JupyterLab is not installed: it is in the lab extra.")
    with browsing.jupyterlab(tmp_path_factory.mktemp("jupyter")) as server:
        yield server


@pytest.fixture(scope="module")
def offline(browser):
    context = browser.new_context(offline=True, viewport={"width": 1100, "height": 1400})
    context.set_default_timeout(15_000)
    yield context
    context.close()


@pytest.fixture
def show(offline):
    """Opens HTML, or what has some. A script error or a request fails the test."""
    page, faults = offline.new_page(), []
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("request", lambda request: faults.append(request.url))

    def show(shown):
        page.set_content(shown if isinstance(shown, str) else shown.to_html())
        return page

    yield show
    page.close()
    assert not faults
