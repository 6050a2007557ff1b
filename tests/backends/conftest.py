from importlib.util import find_spec

import pytest

from tensorlab.runtime.registry import backend as backend_named


@pytest.fixture(scope="session")
def gpu(request):
    usable, reason = backend_named("cuda").status()
    if not usable:
        (pytest.fail if request.config.getoption("--gpu") else pytest.skip)(
            f"needs a GPU: {reason}"
        )


@pytest.fixture(scope="session")
def toolkit(missing):
    if find_spec("numba_cuda") is None:
        missing("needs the cuda extra")


@pytest.fixture(scope="session", params=["python", "cpu", "cudasim", "cuda"])
def backend(request):
    if request.param == "cuda":
        request.getfixturevalue("gpu")
    return request.param
