import gc
import importlib
import os
import uuid

import pytest
from hypothesis import HealthCheck, settings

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


def pytest_collection_finish():
    """The collector need not walk through the tests and their libraries again and again."""
    gc.freeze()


def pytest_addoption(parser):
    parser.addoption("--gpu", action="store_true", help="fail, and not skip, if there is no GPU")
    parser.addoption("--refresh", action="store_true", help="write the golden files anew")
    parser.addoption(
        "--browser",
        choices=["chromium", "firefox", "webkit"],
        help="run only the tests that use a browser, in this one",
    )


def pytest_configure(config):
    config.addinivalue_line("markers", "only_in(*browsers): the others' drivers cannot do this")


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
