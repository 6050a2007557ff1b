import importlib

import pytest


@pytest.fixture(scope="session")
def peer(missing):
    """Imports a library that serves as an oracle."""

    def load(name):
        try:
            return importlib.import_module(name)
        except ImportError:
            missing(f"needs {name}")

    return load
