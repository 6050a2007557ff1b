import asyncio
import gc
import importlib
import os
import uuid

import pytest
from hypothesis import HealthCheck, settings

from tests.workbench import browsing

VIEWPORT = {"width": 1100, "height": 1400}

settings.register_profile(
    "seeded",
    max_examples=50,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[*HealthCheck],
)
settings.load_profile("seeded")

if "PYTEST_XDIST_WORKER" in os.environ:  # each core has a worker, so idle BLAS threads only spin
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")

# The tests start many interpreters and kernels, and each would compile the package anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

gc.set_threshold(50_000)  # at the usual 700, collecting is a tenth of the run


@pytest.fixture(autouse=True, scope="module")
def earlier_objects_frozen():
    """The collector need not walk through libraries and full caches again and again."""
    gc.collect()
    gc.freeze()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """Playwright leaves its event loop marked as running, where IPython would trip over it."""
    loop = asyncio._get_running_loop()
    asyncio._set_running_loop(loop if "browser" in item.fixturenames else None)
    try:
        return (yield)
    finally:
        asyncio._set_running_loop(loop)


def pytest_addoption(parser):
    parser.addoption("--gpu", action="store_true", help="fail, and not skip, if there is no GPU")
    parser.addoption("--refresh", action="store_true", help="write the golden files anew")
    parser.addoption(
        "--browser",
        choices=["chromium", "firefox", "webkit"],
        help="run only the tests that use a browser, in this one",
    )


def pytest_configure(config):
    for marker in (
        "notebooks: runs a whole notebook, in `make test-notebooks`",
        "only_in(*browsers): the others' drivers cannot do this",
        "one_browser: adds little in a second browser, so `make test-browsers` leaves it out",
    ):
        config.addinivalue_line("markers", marker)


def pytest_collection_modifyitems(config, items):
    if name := config.getoption("browser"):
        items[:] = [
            item
            for item in items
            if "browser" in item.fixturenames
            and all(name in mark.args for mark in item.iter_markers("only_in"))
        ]


@pytest.fixture(autouse=True, scope="session")
def private_kernel_cache(tmp_path_factory):
    """The workers of one run share it, so that a kernel is compiled only once."""
    own = tmp_path_factory.getbasetemp()
    run = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own
    os.environ.setdefault("TENSORLAB_CACHE", str(run / "kernels"))


@pytest.fixture(autouse=True, scope="session")
def progress_folder(tmp_path_factory):
    """Set for the whole run too, because servers and kernels outlive a test."""
    folder = tmp_path_factory.mktemp("progress")
    os.environ["TENSORLAB_PROGRESS"] = str(folder / "progress.json")
    return folder


@pytest.fixture(autouse=True)
def progress_file(progress_folder, monkeypatch):
    """Each test starts with no exercise solved, and none meets the user's own progress."""
    path = progress_folder / uuid.uuid4().hex / "progress.json"
    monkeypatch.setenv("TENSORLAB_PROGRESS", str(path))
    return path


@pytest.fixture(scope="session")
def missing():
    """Call this when something optional is absent. It skips, except in CI, which installs all."""
    return pytest.fail if os.environ.get("CI") else pytest.skip


@pytest.fixture(scope="session")
def peer(missing):
    """Imports a library that may be absent."""

    def imported(name):
        try:
            return importlib.import_module(name)
        except ImportError:
            return missing(f"{name} is not installed")

    return imported


@pytest.fixture(scope="session")
def browser(missing, pytestconfig):
    name = pytestconfig.getoption("browser") or "chromium"
    if browsing.executable(name) is None:
        missing(f"There is no {name}. Install it, or set {name.upper()} to its executable.")
    with browsing.launched(name) as browser:
        yield browser


@pytest.fixture(scope="session")
def offline(browser):
    """One page for all these tests, because a new one costs more than most of them."""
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
    page.mouse.move(0, 0)  # first, or Chromium would send the next document no pointerleave
    page.goto("about:blank")
    page.set_viewport_size(VIEWPORT)
    page.emulate_media(color_scheme="light")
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
