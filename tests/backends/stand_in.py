"""A stand-in for the CUDA driver, so that all of the cuda backend can run without a GPU.

Host memory is its device memory, and the simulator runs each kernel from the source that would have
been compiled. While it is installed, every PyTorch tensor claims to be on the GPU. It keeps the
driver's rules on contexts and on capturing a graph, and stops a kernel that leaves its memory.

`Compiling` is slower, and leaves out less: it runs the PTX that the real compiler makes.
"""

import ctypes
import re
import sys
import threading
import weakref
from contextlib import contextmanager
from functools import partial, wraps
from types import SimpleNamespace

import numpy as np
import pytest
from cuda.bindings import driver as bindings

from tensorlab.codegen.cuda.kernels import Kernel
from tensorlab.ir.expression import Buffer
from tensorlab.runtime.cuda import backend, compiler, driver, owners, reports
from tensorlab.runtime.cuda.simulator import simulate
from tensorlab.runtime.plan_cache import cached
from tests.backends.ptx import machine

STATUS, MODE = bindings.CUresult, bindings.CUstreamCaptureMode
CAPTURE, SIDE_STREAM = bindings.CUstreamCaptureStatus, 7
IN_PLACE = "addmm_", "baddbmm_"
ARGUMENTS = []  # of the kernel that is running, after its buffers


class Refused(Exception):
    """With the status that the driver would return."""


def entry(method):
    """As in the bindings: the status comes first, and a failure is not raised."""

    @wraps(method)
    def call(self, *arguments):
        self.calls.append(method.__name__)
        try:
            return STATUS.CUDA_SUCCESS, method(self, *arguments)
        except Refused as refusal:
            return refusal.args[0], None

    return call


class Array:
    """Of a library that tensorlab does not know, with as much as it uses of those that it does."""

    def __init__(self, shape, dtype, memptr, strides=None):
        self.data, self.dtype, self.shape = memptr, np.dtype(dtype), shape
        self.values = np.ndarray(shape, dtype, memptr.bytes, 0, strides)
        self.__cuda_array_interface__ = self.values.__array_interface__
        self.__cuda_array_interface__["data"] = memptr.ptr * bool(self.values.size), False

    def get(self):
        return self.values.copy()


class CuPyArray(Array):
    pass


class NumbaArray(Array):
    __cuda_ndarray__ = True


class StandIn:
    def __init__(self):
        self.calls, self.compiled, self.products = [], [], []
        self.device = "cpu"  # for PyTorch
        self.capability = 9, 0
        self.stream, self.behind = 0, False  # behind: work runs only once it is waited for
        self._memory, self._queued, self._graph = {}, [], None
        self._thread = threading.local()
        self._thread.has_context = True

    def __getattr__(self, name):
        assert not name.startswith("cu"), f"The stand-in lacks {name}."
        return getattr(bindings, name)

    # Memory

    def allocated(self, owner, address, size):
        self._memory[address] = size, weakref.ref(owner)
        return address

    def _cells(self, address, dtype=np.uint8):
        """From the address to the end of its allocation, which they keep alive."""
        for start, (size, owner) in list(self._memory.items()):
            if owner() is None:
                del self._memory[start]
            elif start <= address < start + size:
                raw = (ctypes.c_char * (start + size - address)).from_address(address)
                raw.owner = owner()
                return np.frombuffer(raw, dtype, len(raw) // np.dtype(dtype).itemsize)
        assert not address, "This memory was never allocated, or has been freed."
        return np.empty(0, dtype)

    def empty(self, shape, dtype, order="C", kind=CuPyArray):
        like = np.empty(shape, dtype, order)
        raw = np.full(like.nbytes + 1, 255, np.uint8)
        memory = SimpleNamespace(bytes=raw, ptr=self.allocated(raw, raw.ctypes.data, like.nbytes))
        return kind(shape, dtype, memory, like.strides)

    def array(self, values, kind=CuPyArray):
        made = self.empty(values.shape, values.dtype, kind=kind)
        made.values[...] = values
        return made

    def of_numba(self, values):
        return self.array(values, NumbaArray)

    def foreign(self, values, read_only=False):
        made = self.array(values, Array)
        made.__cuda_array_interface__["data"] = made.data.ptr, read_only
        return made

    # Streams and graphs

    def _enqueue(self, stream, work):
        self._need_context()
        if self._graph is not None:
            self._refuse_if(stream != self.stream, STATUS.CUDA_ERROR_STREAM_CAPTURE_IMPLICIT)
            self._graph.append(work)
        else:
            self._queued.append(work)
            if not self.behind:
                self.catch_up()

    def catch_up(self):
        while self._queued:
            self._queued.pop(0)()

    def capture(self, function):
        """What the function returns, and a function that replays the work that it queued."""
        self._graph, self.stream = (graph := []), SIDE_STREAM
        try:
            result = function()
        finally:
            self._graph, self.stream = None, 0
        return result, lambda: [self._enqueue(0, work) for work in graph]

    def _refuse_if(self, condition, status=STATUS.CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED):
        if condition:
            raise Refused(status)

    def _need_context(self):
        has_context = getattr(self._thread, "has_context", False)
        self._refuse_if(not has_context, STATUS.CUDA_ERROR_INVALID_CONTEXT)

    def _unsafe_in_a_graph(self):
        self._need_context()
        relaxed = getattr(self._thread, "mode", None) == MODE.CU_STREAM_CAPTURE_MODE_RELAXED
        self._refuse_if(self._graph is not None and not relaxed)

    def _synchronize(self):
        self._need_context()
        self._refuse_if(self._graph is not None)
        self.catch_up()

    # The driver's functions

    @entry
    def cuCtxGetDevice(self):
        self._need_context()
        return bindings.CUdevice(0)

    @entry
    def cuDeviceGet(self, number):
        return bindings.CUdevice(number)

    @entry
    def cuDevicePrimaryCtxRetain(self, device):
        return bindings.CUcontext(1)

    @entry
    def cuCtxSetCurrent(self, context):
        self._thread.has_context = True

    @entry
    def cuDeviceGetAttribute(self, attribute, device):
        return self.capability[attribute.name.endswith("MINOR")]

    @entry
    def cuPointerGetAttribute(self, attribute, address):
        self._cells(address)
        return 0

    @entry
    def cuThreadExchangeStreamCaptureMode(self, mode):
        before = getattr(self._thread, "mode", MODE.CU_STREAM_CAPTURE_MODE_GLOBAL)
        self._thread.mode = mode
        return before

    @entry
    def cuStreamIsCapturing(self, stream):
        if self._graph is None:
            return CAPTURE.CU_STREAM_CAPTURE_STATUS_NONE
        self._refuse_if(stream != self.stream, STATUS.CUDA_ERROR_STREAM_CAPTURE_IMPLICIT)
        return CAPTURE.CU_STREAM_CAPTURE_STATUS_ACTIVE

    @entry
    def cuStreamSynchronize(self, stream):
        self._synchronize()

    @entry
    def cuCtxSynchronize(self):
        self._synchronize()

    @entry
    def cuModuleLoadData(self, cubin):
        self._unsafe_in_a_graph()
        return self.compiled[int(cubin)]

    @entry
    def cuModuleGetFunction(self, module, name):
        return module

    @entry
    def cuMemHostRegister(self, address, size, flags):
        self._unsafe_in_a_graph()
        self.allocated(self, address, size)

    @entry
    def cuMemHostGetDevicePointer(self, address, flags):
        return bindings.CUdeviceptr(address)

    @entry
    def cuMemsetD8Async(self, address, value, size, stream):
        self._enqueue(stream, partial(self._cells(address)[:size].fill, value))

    @entry
    def cuMemcpyHtoDAsync(self, target, source, size, stream):
        self._synchronize()
        assert len(self._cells(target)) >= size
        ctypes.memmove(target, source, size)

    @entry
    def cuMemcpyDtoHAsync(self, target, source, size, stream):
        self._synchronize()
        assert len(self._cells(source)) >= size
        ctypes.memmove(target, source, size)

    @entry
    def cuLaunchKernel(self, function, blocks, *rest):
        _, _, threads, _, _, _, stream, (values, types), _ = rest
        fits = 1 <= blocks < 2**31 and 1 <= threads <= 1024
        self._refuse_if(not fits, STATUS.CUDA_ERROR_INVALID_VALUE)
        self._enqueue(stream, self._work(function, blocks, threads, values, types))

    def _work(self, function, blocks, threads, values, types):
        source, pointers, scalars = function
        header = re.search(r"^def kernel\((.*)\):", source, re.MULTILINE)
        names, given = header[1].split(", "), []
        dtypes = [*pointers, *scalars, *["int64"] * (len(names) - len(pointers) - len(scalars))]
        for place, (name, dtype, value, kind) in enumerate(
            zip(names, dtypes, values, types, strict=True)
        ):
            if 0 <= place - len(pointers) < len(scalars):
                assert np.dtype(kind) == dtype
                given.append(np.dtype(dtype).type(value))
            else:
                assert kind is ctypes.c_void_p
                assert value % 16 == 0 or not re.search(rf"copy4\((.*, )?{name},", source)
                given.append(self._cells(value, dtype))

        # The simulator passes only buffers, so the other arguments become defaults.
        count = len(pointers)
        defaults = [f"{name}=ARGUMENTS[{n}]" for n, name in enumerate(names[count:])]
        text = source.replace(header[0], f"def kernel({', '.join(names[:count] + defaults)}):")
        imports = (
            f"from {__name__} import ARGUMENTS\n"
            "from tensorlab.runtime.cuda.parameters import checked, divmod_by\n"
        )
        buffers = tuple(Buffer("", (0,), np.dtype(dtype)) for dtype in pointers)
        grid = SimpleNamespace(blocks=blocks, threads=threads)

        def run():
            ARGUMENTS[:] = given[count:]
            simulate(Kernel(f"{imports}{text}\n", "", grid, buffers), *given[:count])

        return run

    # The compiler and the libraries

    def _compile(self, *kernel):
        if kernel[:3] not in self.compiled:
            self.compiled.append(kernel[:3])
        return compiler.Binary("kernel", "", "", b"%d" % self.compiled.index(kernel[:3]))

    def _product(self, name, function):
        def queued(*arguments, **options):
            if name not in IN_PLACE and "out" not in options:  # PyTorch's own use of it
                return function(*arguments, **options)
            self.products.append(name)
            if wider := options.pop("out_dtype", None):  # which PyTorch has only on a GPU
                assert arguments[0].dtype == arguments[1].dtype != wider == options["out"].dtype
                wide = lambda: function(*(x.to(wider) for x in arguments), **options)  # noqa: E731
                return self._enqueue(self.stream, wide)
            return self._enqueue(self.stream, lambda: function(*arguments, **options))

        return queued

    def _cupy_matmul(self, left, right, out):
        if self._graph is not None:
            raise NotImplementedError("CuPy does not call cuBLAS while a graph is captured.")
        assert out.values.flags.c_contiguous and left.values.flags.forc and right.values.flags.forc
        self._product("matmul", np.matmul)(left.values, right.values, out=out.values)

    def _pose_as_libraries(self, patch):
        stream = lambda: SimpleNamespace(ptr=self.stream)  # noqa: E731
        cupy = SimpleNamespace(ndarray=CuPyArray, empty=self.empty, matmul=self._cupy_matmul)
        cupy.cuda, cupy.asarray = SimpleNamespace(get_current_stream=stream), self.array
        patch.setitem(sys.modules, "cupy", cupy)

        def from_numba(_, like, shape, dtype, order, stream):
            driver.refuse_in_graph(stream, "take memory from Numba")
            return self.empty(shape, dtype, order, NumbaArray)

        patch.setattr(owners.Numba, "empty", from_numba)
        if torch := sys.modules.get("torch"):
            self._pose_as_pytorch(patch, torch)

    def _pose_as_pytorch(self, patch, torch):
        plain = torch._C.TensorBase

        def posing(tensor):
            """Not the tensors without values that torch.compile traces with."""
            return type(tensor) in (torch.Tensor, torch.nn.Parameter) and not tensor.is_meta

        def data_ptr(tensor):
            address, storage = plain.data_ptr(tensor), tensor.untyped_storage()
            self.allocated(storage, storage.data_ptr(), storage.nbytes())
            return address

        def new_empty(tensor, *arguments, **options):
            made = plain.new_empty(tensor, *arguments, **options)
            if posing(made):
                ctypes.memset(plain.data_ptr(made), 255, made.nbytes)
            return made

        for name, value in {
            "is_cuda": property(posing),
            "is_cpu": property(lambda x: plain.is_cpu.__get__(x) and not posing(x)),
            "get_device": lambda _: 0,
            "data_ptr": data_ptr,
            "new_empty": new_empty,
        }.items():
            patch.setattr(torch.Tensor, name, value, raising=False)
        patch.setattr(torch._C, "_cuda_getCurrentRawStream", lambda _: self.stream, raising=False)
        for owner, name in (torch, "mm"), (torch, "bmm"), *((torch.Tensor, x) for x in IN_PLACE):
            patch.setattr(owner, name, self._product(name, getattr(owner, name)))


class Compiling(StandIn):
    def __init__(self):
        super().__init__()
        self._binary = compiler.binary
        self.edit = lambda ptx: ptx  # to plant a fault

    def _pose_as_libraries(self, patch):
        """Numba asks for the GPU when it compiles one of its own complex functions."""
        super()._pose_as_libraries(patch)
        device = lambda: SimpleNamespace(compute_capability=self.capability)  # noqa: E731
        patch.setattr("numba.cuda.dispatcher.get_current_device", device)

    def _compile(self, *kernel):
        if (binary := self._binary(*kernel)) not in self.compiled:
            self.compiled.append(binary)
        return binary

    @entry
    def cuModuleLoadData(self, cubin):
        self._unsafe_in_a_graph()
        return next(x.ptx for x in self.compiled if x.cubin == cubin)

    @entry
    def cuModuleGetFunction(self, module, name):
        return module, name.decode()

    def _work(self, function, blocks, threads, values, types):
        (ptx, name), typed = function, list(zip(values, types, strict=True))
        arguments = [bytes(kind(value)) for value, kind in typed]
        buffers = [self._cells(value) for value, kind in typed if kind is ctypes.c_void_p]
        return partial(machine.run, self.edit(ptx), name, blocks, threads, arguments, buffers)


@contextmanager
def installed(kind=StandIn):
    gpu = kind()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(driver, "driver", gpu)
        patch.setattr(compiler, "binary", gpu._compile)
        patch.setattr(backend, "status", lambda: (True, "a stand-in"))
        patch.setattr(
            reports, "atexit", SimpleNamespace(register=lambda x: setattr(gpu, "exit", x))
        )
        for name, value in vars(reports.Reports()).items():
            patch.setattr(reports.REPORTS, name, value)
        gpu._pose_as_libraries(patch)
        try:
            cached.cache_clear()
            yield gpu
        finally:
            cached.cache_clear()
            driver.load.cache_clear()
