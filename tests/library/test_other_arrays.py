"""JAX, pandas, xarray and lists go in as their numbers. What holds more than that is refused."""

import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse

import tensorlab as tl

A, B = np.arange(6.0).reshape(2, 3), np.arange(12.0).reshape(3, 4)
WAYS_IN = [lambda x: tl.einsum("...->...", x), lambda x: tl.explain("...->...", x), tl.tensor]


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
@pytest.mark.parametrize(
    "convert",
    [
        lambda x, peer: x.tolist(),
        lambda x, peer: list(x),
        lambda x, peer: np.matrix(x),
        lambda x, peer: memoryview(x),
        lambda x, peer: peer("jax.numpy").asarray(x),
        lambda x, peer: (
            peer("pandas").DataFrame(x).rename(columns=lambda n: ["unit", "mask", "nnz"][n])
        ),
        lambda x, peer: peer("pandas").DataFrame(x).convert_dtypes(),
        lambda x, peer: peer("xarray").DataArray(x, attrs={"units": "K"}),
    ],
)
def test_plain_numbers_give_a_numpy_array(peer, convert):
    result = tl.einsum("ij,jk->ik", convert(A, peer), B)
    assert type(result) is np.ndarray
    np.testing.assert_array_equal(result, A @ B, strict=True)


def test_a_table_of_mixed_columns_is_numeric_and_a_missing_value_is_nan(peer):
    pd = peer("pandas")
    table = pd.DataFrame({"n": pd.array([1, None], "Int64"), "b": [True, False]})
    np.testing.assert_array_equal(tl.einsum("ij->i", table), [2.0, np.nan], strict=True)
    np.testing.assert_array_equal(tl.einsum("ij->j", table[:1]), [1, 1], strict=True)
    assert np.isnan(tl.einsum("i->", table["n"]))
    with pytest.raises(tl.TensorlabError, match="the column 'city' is"):
        tl.einsum("ij->i", table.assign(city=pd.array(["x", "y"], "string")))


@pytest.mark.filterwarnings("error")
def test_tables_whose_labels_are_out_of_step_are_a_likely_mistake(peer):
    pd = peer("pandas")
    table, prices = pd.DataFrame(A, columns=[*"xyz"]), pd.Series([1, 10, 100], [*"zyx"])
    with pytest.warns(tl.TensorlabWarning, match="different labels along j") as caught:
        np.testing.assert_array_equal(tl.einsum("ij,j->i", table, prices), A @ [1, 10, 100])
    assert caught[0].filename == __file__
    with pytest.raises(tl.TensorlabError, match="reindex"):
        tl.einsum("ij,j->i", table, prices, strict=True)
    in_step = prices.reindex(table.columns)
    np.testing.assert_array_equal(tl.einsum("ij,j->i", table, in_step), table @ prices)


@pytest.mark.filterwarnings("error")
def test_so_are_coordinates_even_in_a_compiled_function(peer):
    def along(names):
        return peer("xarray").DataArray([1, 10], coords={"x": [*names]})

    dot = tl.compile("i,i->", (2,), (2,))
    assert (
        dot(along("ab"), along("ab")) == dot(along("ab"), peer("xarray").DataArray([1, 10])) == 101
    )
    with pytest.warns(tl.TensorlabWarning, match="different labels along i") as caught:
        assert dot(along("ab"), along("ba")) == 101
    assert caught[0].filename == __file__


@pytest.mark.parametrize("way_in", WAYS_IN)
@pytest.mark.parametrize(
    ("make", "says"),
    [
        (lambda peer: np.ma.masked_equal(A, 1), "MaskedArray would lose its mask"),
        (lambda peer: [[1, np.ma.masked]], "mask"),
        (lambda peer: list(np.ma.masked_equal(A, 1)), "mask"),
        (lambda peer: scipy.sparse.csr_array(A), "csr_array is sparse"),
        (lambda peer: scipy.sparse.dok_matrix(A), "sparse"),
        (lambda peer: peer("pandas").Series([0, 1], dtype="Sparse[int]"), "sparse"),
        (lambda peer: peer("jax.experimental.sparse").BCOO.fromdense(A), "sparse"),
        (lambda peer: peer("pint").Quantity(A, "m"), "Quantity would lose its units"),
        (lambda peer: [peer("pint").Quantity(1, "m")], "units"),
        (lambda peer: peer("xarray").DataArray(peer("pint").Quantity(A, "m")), "units"),
        (lambda peer: peer("dask").delayed(A), "a number, not Delayed"),
        (lambda peer: peer("pandas").Series(["1"], dtype="string"), "the Series is str"),
        (lambda peer: np.array([1], "timedelta64[s]"), "timedelta64"),
        (lambda peer: peer("jax.numpy").ones(2, "float8_e5m2"), "float8_e5m2"),
    ],
)
def test_what_would_lose_meaning_is_refused_by_name(peer, way_in, make, says):
    with pytest.raises(tl.TensorlabError, match=says):
        way_in(make(peer))


def test_a_list_never_cuts_a_tensor_off_from_its_gradient():
    x = tl.tensor([1.0, 2.0], requires_grad=True)
    with pytest.raises(tl.TensorlabError, match="Stack them"):
        tl.einsum("ij->", [x, x])


@pytest.mark.parametrize("transform", ["jit", "grad", "vmap"])
def test_jax_cannot_trace_it_and_is_told_so(peer, transform):
    with pytest.raises(tl.TensorlabError, match="JAX is tracing"):
        getattr(peer("jax"), transform)(lambda x: tl.einsum("...,...->", x, x))(A)


def test_no_framework_is_imported_unless_the_user_did():
    script = """if True:
        import sys, numpy as np, tensorlab as tl
        tl.einsum("ij,jk,k->i", [[1, 2]], np.eye(2), range(2), out=np.ones(1), backend="cpu")
        repr(tl.explain("ij,j->i", [[1, 2]], tl.tensor([1, 2])))
        print({"torch", "jax", "cupy", "pandas", "dask", "xarray", "pint"} & set(sys.modules))
    """
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
