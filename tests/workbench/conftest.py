import importlib.util

import pytest

from tests.workbench import browsing


@pytest.fixture(scope="module")
def server(browser, missing, tmp_path_factory):
    if importlib.util.find_spec("jupyterlab") is None:
        missing("JupyterLab is not installed: it is in the lab extra.")
    with browsing.jupyterlab(tmp_path_factory.mktemp("jupyter")) as server:
        yield server
