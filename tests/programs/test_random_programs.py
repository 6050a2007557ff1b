"""Random programs against PyTorch: values, gradients, and the backward pass typed in again."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tensorlab as tl
from tests.backends.conftest import backend, gpu  # noqa: F401
from tests.programs.random_programs import RandomProgram

pytestmark = pytest.mark.filterwarnings("ignore::tensorlab.TensorlabWarning")
EXAMPLES = {"python": 25, "cpu": 2, "cudasim": 3, "cuda": 20}
SEEDS = st.integers(0, 10**6)


def close(found, expected):
    np.testing.assert_allclose(found, expected.detach().numpy(), rtol=1e-7, atol=1e-9, strict=True)


def gradients(torch, program, weights, **options):
    floats = {name: x for name, x in program.inputs.items() if x.requires_grad}
    found = torch.autograd.grad(
        program.result, [*floats.values()], weights, materialize_grads=True, **options
    )
    return dict(zip(floats, found, strict=True))


def test_values_and_gradients(peer, backend):  # noqa: F811
    torch = peer("torch")

    @settings(max_examples=EXAMPLES[backend])
    @given(SEEDS)
    def check(seed):
        program = RandomProgram(torch, seed)
        ours = {
            n: tl.tensor(x.detach().numpy(), x.requires_grad) for n, x in program.inputs.items()
        }
        result = tl.einsum(program.text, ours, backend=backend)
        close(result.numpy(), program.result)
        weights = program.rng.normal(size=result.shape)
        result.backward(weights)  # one program for all inputs, where tl.grad takes one for each
        for name, expected in gradients(torch, program, torch.tensor(weights)).items():
            close(tl.grad(result, ours[name], weights).numpy(), expected)
            if ours[name].grad is not None or expected.any():
                close(ours[name].grad.numpy(), expected)

    check()


@settings(max_examples=15)
@given(SEEDS)
def test_the_backward_pass_is_a_program_that_differentiates_again(peer, seed):
    torch = peer("torch")
    program = RandomProgram(torch, seed)
    explanation = tl.explain(
        program.text, {n: x.detach().numpy() for n, x in program.inputs.items()}
    )
    weights = program.rng.normal(size=explanation.shape)
    expected = gradients(torch, program, torch.tensor(weights), create_graph=True)
    name = program.pick(expected)
    backward = explanation.grad(name, weights)
    typed = tl.explain(backward.spec, *backward.operands, **backward.options)
    close(np.asarray(typed.run("python")), expected[name])
    if expected[name].requires_grad and f"{name}[" in backward.spec.replace(f"d{name}", ""):
        (second,) = torch.autograd.grad(
            expected[name].sum(), program.inputs[name], materialize_grads=True
        )
        again = typed.grad(name)
        close(np.asarray(tl.einsum(again.spec, *again.operands, **again.options)), second)
