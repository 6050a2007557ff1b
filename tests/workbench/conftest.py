import importlib.util

import pytest

from tests.workbench import browsing

VIEWPORT = {"width": 1100, "height": 1400}


# For each module, because Playwright keeps an event loop running that other tests must not meet.
@pytest.fixture(scope="module")
def browser(missing, pytestconfig):
    name = pytestconfig.getoption("browser") or "chromium"
    if browsing.executable(name) is None:
        missing(f"There is no {name}. Install it, or set {name.upper()} to its executable.")
    with browsing.launched(name) as browser:
        yield browser


@pytest.fixture(scope="module")
def server(browser, missing, tmp_path_factory):
    if importlib.util.find_spec("jupyterlab") is None:
        missing("JupyterLab is not installed: it is in the lab extra.")
    with browsing.jupyterlab(tmp_path_factory.mktemp("jupyter")) as server:
        yield server


@pytest.fixture(scope="module")
def offline(browser):
    """One page for all of a module's tests, because a new one costs more than most of them."""
    page = browser.new_page(viewport=VIEWPORT)
    page.set_default_timeout(15_000)
    browsing.keep_offline(page)
    yield page
    page.close()


@pytest.fixture
def show(offline):
    """Opens HTML, or what has some. A script error or a request fails the test."""
    page, faults = offline, []
    listeners = {
        "pageerror": lambda error: faults.append(error.stack or error.message),
        "request": lambda request: faults.append(request.url),
    }
    page.goto("about:blank")
    page.set_viewport_size(VIEWPORT)
    page.emulate_media(color_scheme="light")
    page.mouse.move(0, 0)
    for event, listener in listeners.items():
        page.on(event, listener)

    def show(shown):
        page.set_content(shown if isinstance(shown, str) else shown.to_html())
        return page

    yield show
    page.evaluate("0")  # which lets the last events in
    for event, listener in listeners.items():
        page.remove_listener(event, listener)
    assert not faults
