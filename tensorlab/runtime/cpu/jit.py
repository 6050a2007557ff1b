"""Numba and LLVM, in two halves: source to machine code as bytes, and those bytes to a function.

Every private call into Numba and llvmlite is here or in `lowering.py`. They buy three things:

- Time. `numba.njit` optimises each function three times, and with it a long wrapper that counts
  references to the arrays. Here LLVM runs once, and the wrapper only finds the arrays' cells.
- Memory. `numba.njit` puts all code in one LLVM engine, which never frees any. Here each kernel has
  an engine of its own, which goes when the kernel does.
- A second run that compiles nothing. `cache=True` needs a source file, and a kernel has none.
"""

import ast
import os
import sys
from collections.abc import Callable, Sequence

import llvmlite
import numba
import numba.cpython.numbers  # these two add arithmetic to `builtin_registry`
import numba.cpython.tupleobj
import numpy as np
from llvmlite import binding, ir
from llvmlite.binding import newpassmanagers as passes
from numba import _dynfunc
from numba.core import callconv, cgutils, imputils
from numba.core.base import BaseContext as Target
from numba.core.codegen import JITCPUCodegen
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.core.types import Type

from tensorlab.codegen.cpu.kernel import INTRINSICS
from tensorlab.codegen.scalars import KNOWN
from tensorlab.common.syntax import parse_python
from tensorlab.ir.dtypes import is_half
from tensorlab.runtime.cpu import intrinsics
from tensorlab.runtime.cpu.block_lowering import BlockLowering
from tensorlab.runtime.cpu.lowering import Lowering, Types, flattened
from tensorlab.runtime.kernel_cache import texts_of

HELPERS = {"np": np, "at": np.uintp, **{name: getattr(intrinsics, name) for name in INTRINSICS}}
HELPERS |= {name: numba.njit(function, error_model="numpy") for name, function in KNOWN.items()}
WRITERS = "blocks block_lowering intrinsics jit lowering maths"
TOOLCHAIN = (  # what machine code depends on, apart from the kernel
    (sys.version, np.__version__, numba.__version__, llvmlite.__version__),
    cpu_target.target_context.codegen().magic_tuple(),  # the processor and its features
    sorted(setting for setting in os.environ.items() if setting[0].startswith("NUMBA_")),
    texts_of("codegen/scalars", "codegen/halves", *(f"runtime/cpu/{x}" for x in WRITERS.split())),
)

# In llvmlite 0.50 an empty method hides the one that frees a pass manager: 0.5 MB a compile.
passes.ModulePassManager._dispose = passes.NewPassManager._dispose
passes.FunctionPassManager._dispose = passes.NewPassManager._dispose


def machine_code(
    source: str,
    dtypes: tuple[np.dtype, ...],
    extras: tuple[bool, int, int],
    reassociate: bool,
    blocks: bool = False,
) -> bytes:
    *read, written = (numba.uint16 if is_half(x) else numba.from_dtype(x) for x in dtypes)
    scratch, numbers, tables = extras
    arguments = (
        *[numba.types.Array(dtype, 1, "C", readonly=True) for dtype in read],
        *[written[::1], numba.int64, numba.int64],
        *[written[::1]] * scratch + [numba.int64] * numbers + [numba.int64[:, ::1]] * tables,
    )
    (tree,) = parse_python(source).body
    assert isinstance(tree, ast.FunctionDef)
    with global_compiler_lock:
        cpu_target.target_context.install_registry(imputils.builtin_registry)
        target = cpu_target.target_context.subtarget(enable_nrt=False)
        target.error_model = callconv.create_error_model("numpy", target)
        codegen = target.codegen()
        with target.push_code_library(library := codegen.create_library("kernel")):
            # With any more of LLVM's fast-math flags, NaN and infinity would be lost.
            kernel = _lowered(
                target, tree, arguments, ("reassoc", "contract") * reassociate, blocks
            )
        _add_wrapper(target, kernel, arguments)
        module = binding.parse_assembly(str(kernel.module))
        for helper in dict.fromkeys(library._linking_libraries):
            module.link_in(helper._get_module_for_linking(), preserve=True)
        module.verify()
        # Level 3 takes half as long again, for equal kernels. SLP vectorises unrolled loops.
        pipeline = codegen._pass_builder(opt=2, slp_vectorize=True)
        pipeline.getModulePassManager().run(module, pipeline)
        return codegen._tm.emit_object(module)


def _lowered(
    target: Target,
    tree: ast.FunctionDef,
    arguments: Sequence[Type],
    flags: Sequence[str],
    blocks: bool,
) -> ir.Function:
    joins: dict[ast.AST, Types] = {}
    signature = target.call_conv.get_function_type(numba.void, flattened(arguments))
    while True:
        kernel = ir.Function(target.create_module("kernel"), signature, "kernel")
        kernel.linkage = "internal"
        # No array that is written has a second name, but a fused kernel's tiles share memory.
        for argument in (x for x in kernel.args if x.type.is_pointer and not blocks):
            argument.add_attribute("noalias")
        lowering = (BlockLowering if blocks else Lowering)(target, kernel, HELPERS, joins, flags)
        lowering.write(tree, arguments)
        if lowering.settled:
            return kernel


def _add_wrapper(target: Target, kernel: ir.Function, arguments: Sequence[Type]) -> None:
    """What Python calls. It lets go of the interpreter's lock while the kernel runs."""
    pointer = cgutils.voidptr_t
    wrapper = ir.Function(kernel.module, ir.FunctionType(pointer, [pointer] * 3), "wrapper")
    for attribute in "noinline", "optnone":
        wrapper.attributes.add(attribute)
    builder = ir.IRBuilder(wrapper.append_basic_block())
    python, values, failures = target.get_python_api(builder), [], cgutils.int32_t(0)

    def fail_if(condition: ir.Value, error: str, message: str) -> None:
        with builder.if_then(condition):
            python.err_set_string(f"PyExc_{error}", message)
            builder.ret(python.get_null_object())

    for place, kind in enumerate(arguments):
        given = python.tuple_getitem(wrapper.args[1], place)
        if isinstance(kind, numba.types.Array):
            array = builder.alloca(target.get_value_type(kind))
            failed = python.numba_array_adaptor(given, builder.bitcast(array, pointer))
            failures = builder.or_(failures, failed)
            model = target.data_model_manager[kind]
            for field, *index in ("data",), *(("shape", axis) for axis in range(kind.ndim)):
                position = model.get_field_position(field)
                values.append(
                    builder.load(cgutils.gep_inbounds(builder, array, 0, position, *index))
                )
        else:
            values.append(python.long_as_longlong(given))
    fail_if(cgutils.is_not_null(builder, failures), "TypeError", "A kernel takes NumPy arrays.")
    thread = python.save_thread()
    call = target.call_conv.call_function
    status, _ = call(builder, kernel, numba.void, flattened(arguments), values)
    python.restore_thread(thread)
    fail_if(status.is_error, "ArithmeticError", "A function in a compiled kernel failed.")
    python.return_none()


def load(code: bytes) -> Callable[..., None]:
    """The function checks no types: the plan has fixed every one."""
    with global_compiler_lock:
        engine = JITCPUCodegen("tensorlab")._engine._ee
        engine.add_object_file(binding.ObjectFileRef.from_data(code))
        engine.finalize_object()
        address, module = engine.get_function_address("wrapper"), sys.modules[__name__]
        unused = _dynfunc.Environment({})
        return _dynfunc.make_function(module, "kernel", "", address, unused, (engine,))
