"""PyTorch's tensors in, a PyTorch tensor out, with its autograd intact."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tensorlab as tl
from tests.oracle import assert_solves, problems, values

pytestmark = pytest.mark.filterwarnings("ignore::tensorlab.TensorlabWarning")
SPECS = {
    "ij,jk->ik": [(2, 3), (3, 4)],
    "...ij,j,ik->k...": [(2, 2, 3), (3,), (2, 4)],
    "ii,ij->j": [(3, 3), (3, 2)],
    "ij,ij->ij": [(2, 3), (2, 3)],
    "ij->": [(2, 3)],
    "iji->ji": [(3, 2, 3)],
}


@pytest.fixture(scope="module")
def torch(peer):
    return peer("torch")


def randoms(torch, shapes, dtype="float64"):
    torch.manual_seed(0)
    return [torch.randn(x, dtype=getattr(torch, dtype), requires_grad=True) for x in shapes]


def test_any_spec_gives_the_oracles_values_and_gradients(torch):
    @settings(max_examples=80)
    @given(problems(dtypes=["float32", "float64", "complex128"]), st.integers(0, 9))
    def check(problem, seed):
        tensors = [torch.tensor(x.copy(), requires_grad=True) for x in problem.arrays]
        result = tl.einsum(problem.spec, *tensors, **problem.options)
        assert_solves(result.detach().numpy(), problem)
        cotangent = values(np.random.default_rng(seed), problem.shape, problem.arrays[0].dtype)
        result.backward(torch.tensor(cotangent))
        for position, tensor in enumerate(tensors):
            np.testing.assert_array_equal(tensor.grad, problem.gradient(position, cotangent))

    check()


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize("spec", SPECS)
def test_second_and_forward_derivatives_match_finite_differences(torch, spec, dtype):
    tensors = randoms(torch, SPECS[spec], dtype)
    checks = {"fast_mode": True, "check_batched_grad": False}
    call = lambda *xs: tl.einsum(spec, *xs)  # noqa: E731
    assert torch.autograd.gradcheck(call, tensors, check_forward_ad=True, **checks)
    assert torch.autograd.gradgradcheck(call, tensors, check_fwd_over_rev=True, **checks)


@pytest.mark.parametrize("spec", SPECS)
def test_torch_func_sees_through_it(torch, spec):
    first, *others = randoms(torch, SPECS[spec])

    def transformed(einsum):
        def loss(x):
            return einsum(spec, x, *others).sin().sum()

        batch = torch.stack([first, first * 2, -first], dim=1)
        return torch.func.vmap(torch.func.grad(loss), 1)(batch), torch.func.hessian(loss)(first)

    torch.testing.assert_close(transformed(tl.einsum), transformed(torch.einsum))


def test_a_max_has_forward_derivatives_too(torch):
    x, y = randoms(torch, [(3, 4), (4, 2)])
    ours = torch.func.jacfwd(lambda x: tl.einsum("ij,jk->ik", x, y, reduce="max"))(x)
    torch.testing.assert_close(ours, torch.func.jacfwd(lambda x: (x[..., None] * y).amax(1))(x))


def test_a_large_layer_trains_as_with_torchs_own(torch):
    def gradients(einsum):
        x, w = randoms(torch, [(8, 64, 48), (40, 48)], "float32")
        einsum("bti,oi->bto", x.transpose(0, 1), w).relu_().square().mean().backward()
        return x.grad, w.grad

    torch.testing.assert_close(gradients(tl.einsum), gradients(torch.einsum))


@pytest.mark.filterwarnings("error:Dynamo")
def test_inside_torch_compile(torch):
    x, w = randoms(torch, [(5, 3), (3, 4)])
    layer = torch.compile(lambda x, w: tl.einsum("bi,io->bo", x.sin(), w).sum(), backend="eager")
    ours = torch.autograd.grad(layer(x, w), (x, w))
    torch.testing.assert_close(ours, torch.autograd.grad((x.sin() @ w).sum(), (x, w)))


def test_changing_an_operand_in_place_is_torchs_usual_error(torch):
    (w,), x = randoms(torch, [(3,)]), torch.ones(2, 3, dtype=torch.float64)
    result = tl.einsum("ij,j->", x, w)
    tl.einsum("ij->ji", x).zero_()
    assert not x.any()
    with pytest.raises(RuntimeError, match="inplace operation"):
        result.backward()


def test_a_gradient_never_shares_memory_with_the_cotangent(torch):
    (x,), cotangent = randoms(torch, [(2, 3)]), torch.ones(6, dtype=torch.float64)
    for _ in range(2):
        tl.einsum("i j -> (i j)", x).backward(cotangent)
    assert (x.grad.tolist(), cotangent.tolist()) == ([[2] * 3] * 2, [1] * 6)


def test_dtypes(torch):
    x = torch.ones(600, dtype=torch.bfloat16, requires_grad=True)
    total = tl.einsum("i,i->", x, x)
    total.backward()
    assert (total.dtype, total.item(), x.grad.dtype) == (x.dtype, 600, x.dtype)
    assert tl.einsum("i,i->", x, x.float()).dtype == torch.float32
    assert tl.einsum("i,i->", x, x, dtype=torch.float64).dtype == torch.float64
    assert tl.einsum("i,i->", x > 0, x > 0).item() is True
    assert tl.explain("i,i->", x, x).run() == 600
    (real,), z = randoms(torch, [(2,)], "float32"), torch.tensor([1 + 2j, 3j])
    tl.einsum("i,i->", real, z.conj()).imag.backward()
    assert real.grad.tolist() == [-2, -3]


def test_other_ways_to_call(torch):
    x, w = randoms(torch, [(2, 3), (3, 4)])
    out = torch.zeros(2, 4, dtype=torch.float64)
    for result in (
        tl.einsum("ij,jk->ik", [x, w]),
        tl.einsum(x, [0, 1], w, [1, 2]),
        tl.einsum("ij,jk->ik", x, w.detach().numpy().copy("F")),
        tl.einsum("ij,jk->ik", x, w.tolist(), order="F", optimize=[(0, 1)]),
        tl.compile("ij,jk->ik", x, w)(x, w),
        tl.compile("ij,jk->ik", (2, 3), (3, 4))(x, w),
        tl.einsum("ij,jk->ik", x, w, out=out),
    ):
        torch.testing.assert_close(result, x @ w)
        assert result.requires_grad
    assert result is out


def test_a_subclass_decides_the_results_class(torch):
    class Tagged(torch.Tensor):
        pass

    x, w = randoms(torch, [(2, 3), (3, 4)])
    result = tl.einsum("ij,jk->ik", x, w.as_subclass(Tagged))
    assert type(result) is Tagged
    ours, theirs = (torch.autograd.grad(y.square().sum(), (x, w)) for y in (result, x @ w))
    torch.testing.assert_close(ours, theirs)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_trace_never_holds_the_result_as_a_constant(torch):
    from torch.fx.experimental.proxy_tensor import make_fx

    class Square(torch.nn.Module):
        def forward(self, x):
            return tl.einsum("ij,jk->ik", x, x) + 1

    x = torch.ones(2, 2)
    for trace in torch.jit.trace, torch.export.export, lambda f, given: make_fx(f)(*given):
        with pytest.raises(tl.TensorlabError, match="recording a trace"):
            trace(Square(), (x,))
    assert Square()(x * 3).tolist() == [[19, 19], [19, 19]]


def test_batched_gradients_are_refused_with_the_way_that_works(torch):
    x, w = randoms(torch, [(3,), (3, 4)])
    with pytest.raises(tl.TensorlabError, match="jacrev"):
        torch.autograd.functional.jacobian(lambda x: tl.einsum("i,ij", x, w), x, vectorize=True)
    torch.testing.assert_close(torch.func.jacrev(lambda x: tl.einsum("i,ij", x, w))(x), w.T)


def test_a_warning_points_at_the_callers_line(torch):
    with pytest.warns(tl.TensorlabWarning, match="size 1 along j") as caught:
        tl.einsum("ij,jk->ik", torch.ones(2, 1), torch.ones(3, 4))
    assert caught[0].filename == __file__


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("call", "says"),
    [
        (lambda torch, x: tl.einsum("i->", x.to_sparse()), "sparse"),
        (lambda torch, x: tl.explain("i->", x.to_sparse()), "sparse"),
        (lambda torch, x: tl.einsum("i->", torch.masked.masked_tensor(x, x > 0)), "mask"),
        (lambda torch, x: tl.einsum("ij->", torch.nested.nested_tensor([x, x[1:]])), "nested"),
        (lambda torch, x: tl.tensor(x.to("meta")), "meta"),
        (lambda torch, x: tl.find(x.to("meta"), result=x), "meta"),
        (lambda torch, x: torch.func.functionalize(tl.tensor)(x), "torch.func transform"),
        (lambda torch, x: torch.func.functionalize(tl.einsum)("i->", x), "Use torch.einsum"),
        (lambda torch, x: tl.einsum("ij->", [x.requires_grad_(), x]), "Stack them"),
        (lambda torch, x: tl.tensor(x.requires_grad_()), "detach"),
        (lambda torch, x: tl.einsum("i,i->", x, tl.tensor([1.0, 2.0])), "cannot be mixed"),
        (lambda torch, x: tl.einsum("i,i->", x, np.ones(2, object)), "object"),
        (lambda torch, x: tl.einsum("i->i", x, out=np.ones(2)), "out must be"),
        (lambda torch, x: tl.einsum("i->i", x, out=x.long()), "cannot hold"),
        (lambda torch, x: tl.einsum("i->", x, out=x), "shape"),
    ],
)
def test_refusals_name_the_cause(torch, call, says):
    with pytest.raises(tl.TensorlabError, match=says):
        call(torch, torch.ones(2))


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "complex64"])
def test_meta_tensors_give_shapes_as_in_pytorch(torch, dtype):
    a, b = (torch.empty(x, dtype=getattr(torch, dtype), device="meta") for x in [(2, 3), (4, 3)])
    ours, theirs = (f("ij,kj->ik", a.requires_grad_(), b) for f in (tl.einsum, torch.einsum))
    assert (ours.shape, ours.dtype, ours.device) == (theirs.shape, theirs.dtype, theirs.device)
    ours.backward(torch.ones_like(ours))
    assert a.grad.is_meta and a.grad.shape == a.shape
    shown = " ".join(repr(tl.explain("ij,jk->ik", a, b.T)).split())
    assert "(3, 4) (1, 3)" in shown and "made up: it is on PyTorch's meta device" in shown


@pytest.mark.parametrize("transform", ["functionalize", "vmap", "grad"])
def test_values_that_a_transform_hides_are_made_up_and_said_to_be(torch, transform):
    def explained(x):
        assert "made up: a torch.func" in " ".join(repr(tl.explain("...i->...", x)).split())
        return x.sum()

    getattr(torch.func, transform)(explained)(torch.ones(2, 3))


@pytest.mark.parametrize("inner", ["jacfwd", "jacrev"])
@pytest.mark.parametrize("outer", ["jacfwd", "jacrev"])
def test_second_derivatives_in_any_two_modes(torch, inner, outer):
    a = torch.tensor([[1.0, 2], [3, 4]])
    first = getattr(torch.func, inner)(lambda w: tl.einsum("i,ij,j->", w, a, w))
    assert getattr(torch.func, outer)(first)(torch.ones(2)).tolist() == (a + a.T).tolist()
