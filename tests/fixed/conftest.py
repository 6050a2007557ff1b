from tests.workbench.conftest import browser, offline, show  # noqa: F401
