"""Another library's array as plain numbers, unless part of its meaning would be lost on the way.

No library is imported here. One that the user has not imported cannot have made an operand.
"""

import sys
from typing import Any

import numpy as np

from tensorlab.common.errors import TensorlabError
from tensorlab.ir.dtypes import bfloat16, is_bfloat16

_SPARSE = "is sparse, and tensorlab works on dense arrays. If it fits in memory, pass {}."
# By an attribute that gives it away, since many libraries have such arrays.
_MORE_THAN_NUMBERS = {
    ("mask", "get_mask"): "would lose its mask. Fill the masked cells first, as with x.filled(0).",
    ("nnz", "nse"): _SPARSE.format("x.todense()"),
    ("unit", "units"): "would lose its units. Pass the bare numbers: x.magnitude or x.value.",
}
NUMBERS = {bool, int, float, complex}


def is_a(operand: object, module: str, name: str) -> bool:
    return isinstance(operand, getattr(sys.modules.get(module), name, ()))


def is_pandas(operand: object) -> bool:
    return is_a(operand, "pandas", "DataFrame") or is_a(operand, "pandas", "Series")


def is_narrow_float(dtype: object) -> bool:
    """Whether it is any library's bfloat16 or 8-bit float. NumPy lacks them; float32 holds them."""
    return str(dtype).removeprefix("torch.").startswith(("bfloat", "float8"))


def epsilon_of(dtype: Any) -> float:
    """The gap between 1 and the next float of any library's dtype. It is 0 for whole numbers."""
    if is_narrow_float(dtype):
        return 2.0**-7  # as for bfloat16
    own = np.dtype(str(dtype).removeprefix("torch.") if is_a(dtype, "torch", "dtype") else dtype)
    return float(np.finfo(own).eps) if own.kind in "fc" else 0


def plain_values(operand: Any) -> Any:
    """Something that NumPy or a GPU can read with nothing lost, or else a Dask array."""
    if type(operand) is np.ndarray or type(operand) in NUMBERS:
        return operand
    if isinstance(operand, (list, tuple)):
        return operand if NUMBERS.issuperset(map(type, operand)) else list(map(_item, operand))
    if is_a(operand, "torch", "Tensor"):
        return _from_torch(operand)
    if is_pandas(operand):
        return _from_pandas(operand)
    if is_a(operand, "xarray", "DataArray"):
        return plain_values(operand.data)
    if is_a(operand, "jax.core", "Tracer"):
        raise TensorlabError(
            "JAX is tracing this array, for jit, grad or vmap, so it has no values to read. "
            "Use jax.numpy.einsum there."
        )
    _refuse_extras(operand)
    return operand


def refuse_torch_extras(tensor: Any) -> None:
    if tensor.is_nested or tensor.is_quantized:
        kind = "nested" if tensor.is_nested else "quantized"
        raise TensorlabError(f"This tensor is {kind}, and tensorlab works on plain, dense ones.")
    if tensor.layout != sys.modules["torch"].strided:
        raise TensorlabError(f"This tensor {_SPARSE.format('x.to_dense()')}")
    if type(tensor) is not sys.modules["torch"].Tensor:
        _refuse_extras(tensor)


def _refuse_extras(operand: object) -> None:
    for attributes, complaint in _MORE_THAN_NUMBERS.items():
        # A proxy, such as Dask's Delayed, claims to have every attribute.
        if any(hasattr(operand, name) for name in attributes) and not hasattr(operand, "no_such"):
            raise TensorlabError(f"This {type(operand).__name__} {complaint}")


def _item(item: object) -> object:
    if getattr(item, "requires_grad", False) or is_a(item, "dask.array", "Array"):
        raise TensorlabError(
            "A list would cut its items off from their graph. Stack them into one array first."
        )
    return plain_values(item)


def _from_torch(tensor: Any) -> Any:
    refuse_torch_extras(tensor)
    if tensor.requires_grad:
        raise TensorlabError("PyTorch's gradient would be lost here. Pass tensor.detach().")
    require_values(tensor)
    tensor = tensor.resolve_conj().resolve_neg()  # PyTorch does both by setting a flag
    return torch_to_numpy(tensor) if tensor.is_cpu and is_bfloat16(tensor.dtype) else tensor


def why_no_values(tensor: Any) -> str:
    """Empty if it has some. PyTorch would otherwise fail, or show whatever lay in memory."""
    if sys.modules["torch"].func.debug_unwrap(tensor) is not tensor:
        return "a torch.func transform is at work"
    return "it is on PyTorch's meta device" if tensor.is_meta else ""


def require_values(tensor: Any) -> None:
    if why := why_no_values(tensor):
        raise TensorlabError(f"This tensor has no values to read: {why}.")


def torch_to_numpy(tensor: Any) -> np.ndarray:
    """The memory of a tensor on the host. PyTorch does not know NumPy's name for bfloat16."""
    if tensor.dtype is sys.modules["torch"].bfloat16:
        return (
            tensor.detach().resolve_neg().view(sys.modules["torch"].int16).numpy().view(bfloat16())
        )
    return tensor.numpy(force=True)


def numpy_to_torch(array: np.ndarray) -> Any:
    torch = sys.modules["torch"]
    if array.dtype.kind == "V":
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def values_withheld(error: RuntimeError) -> TensorlabError:
    return TensorlabError(
        f"PyTorch will not show this tensor's values: {error} If autograd is batching "
        "gradients, as with vectorize=True, use torch.func.jacrev or torch.func.vmap."
    )


def allows_tf32() -> bool:
    """Whether PyTorch is set to multiply float32 as TF32. Its old flag fails if the new is set."""
    if (torch := sys.modules.get("torch")) is None:
        return False
    matmul = torch.backends.cuda.matmul
    precision = getattr(matmul, "fp32_precision", None)
    return matmul.allow_tf32 if precision is None else precision == "tf32"


def gpu_interface(operand: Any) -> dict[str, Any] | None:
    """An array's CUDA array interface, if it is on a GPU. JAX gives none for bfloat16."""
    interface = getattr(operand, "__cuda_array_interface__", None)
    if not interface and is_a(operand, "jax", "Array") and is_bfloat16(operand.dtype):
        device, *others = operand.devices()
        if device.platform == "gpu" and not others:
            address = operand.block_until_ready().unsafe_buffer_pointer()
            return {"shape": operand.shape, "typestr": "<V2", "data": (address, True)}
    return interface


def _from_pandas(table: Any) -> np.ndarray:
    """Columns of mixed or nullable dtypes would otherwise come as Python objects."""
    dtypes = set()
    for name, dtype in table.dtypes.items() if table.ndim == 2 else [(table.name, table.dtype)]:
        plain = getattr(dtype, "numpy_dtype", dtype)
        column = f"column {name!r}" if table.ndim == 2 else "Series"
        if is_a(dtype, "pandas", "SparseDtype"):
            raise TensorlabError(f"The {column} {_SPARSE.format('x.sparse.to_dense()')}")
        if not isinstance(plain, np.dtype) or plain.kind not in "biufcO":
            raise TensorlabError(f"An einsum needs numbers, and the {column} is {dtype}.")
        dtypes.add(plain)
    common = np.result_type(*dtypes or [float])
    if common.kind in "biu" and table.isna().any(axis=None):
        common = np.dtype(float)
    return table.to_numpy(common, **{"na_value": np.nan} if common.kind == "f" else {})
