import numpy as np
import pytest


@pytest.fixture(scope="session", params=["numpy", "torch"])
def run(request, peer):
    """Runs an explanation's code for one library, on its operands."""
    module = peer(request.param)

    def run(explanation):
        code, facts = explanation.equivalents[request.param], explanation.operation.program
        assert "einsum" not in code
        arrays = [module.asarray(np.array(x, order="C")) for x in explanation.operation.operands]
        given = {buffer.name: array for buffer, array in zip(facts.inputs, arrays, strict=True)}
        names = {"np" if request.param == "numpy" else "torch": module, **given}
        with np.errstate(all="ignore"):
            exec(code, names)
        assert all(names[name] is array for name, array in given.items())
        result = names[facts.result.name]
        return np.asarray(result if request.param == "numpy" else result.resolve_conj())

    return run
