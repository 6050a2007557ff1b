"""Run a kernel's PTX on the CPU. A register is an array, with 64 bits for each of many threads.

The threads that are at the earliest instruction take it together. So those that part at a branch
meet again, and an instruction of a warp or a block waits until no other can run.
"""

import functools
import re
from collections import defaultdict

import numpy as np

from tests.backends.ptx import warps
from tests.backends.ptx.arithmetic import PREDICATE, TYPES, WORD, Fault, meaning
from tests.backends.ptx.memory import Memory
from tests.backends.ptx.parsing import parse

AT_ONCE = 4096  # threads
BITS, ADDRESS = TYPES["u64"], TYPES["s64"]
WAITS = {"ldmatrix": 1, "mma": 1, "shfl": 1, "bar": 2}
STEPS = {}


def run(ptx, name, blocks, threads, arguments, buffers):
    """`arguments` holds the bytes of each. The kernel may touch only the bytes of `buffers`."""
    module = parse(ptx)
    kernel = module.functions[name]
    if [*map(len, arguments)] != [*kernel.parameters.values()]:
        raise Fault("the arguments do not have the sizes of the kernel's parameters")
    for function in module.functions.values():
        for instruction in function.instructions:
            step_for(instruction.opcode)  # to refuse it even if no thread gets there
    for first in range(0, blocks, count := AT_ONCE // threads):
        count = min(count, blocks - first)
        everyone, memory = (
            np.arange(count * threads),
            Memory(buffers, module.variables, count, threads),
        )
        known = {"%tid.x": everyone % threads, "%ctaid.x": first + everyone // threads}
        known |= {"%ntid.x": threads, "%nctaid.x": blocks, **memory.addresses}
        for parameter, value in zip(kernel.parameters, arguments, strict=True):
            known[f"[{parameter}]"] = int.from_bytes(value, "little")
        known = {x: np.broadcast_to(np.array(n, BITS), len(everyone)) for x, n in known.items()}
        with np.errstate(all="ignore"):
            Threads(module, memory, known, threads).run(kernel, everyone)


class Threads:
    def __init__(self, module, memory, known, in_block):
        self.module, self.memory, self.known, self.in_block = module, memory, known, in_block
        self.registers, self.count = dict(known), len(known["%tid.x"])
        self.copies, self.groups = [], np.zeros(self.count, int)  # of cp.async
        self.active, self.elsewhere = None, {}

    def run(self, function, threads):
        code, waiting = function.instructions, defaultdict(list, {0: [threads]})
        turns = [(WAITS.get(x.opcode.split(".")[0], 0), n) for n, x in enumerate(code)]
        self.elsewhere = waiting
        while waiting:
            place = min(waiting, key=turns.__getitem__)
            guard, opcode, operands = code[place]
            parts = waiting.pop(place)
            threads = self.active = parts[0] if len(parts) == 1 else np.sort(np.concatenate(parts))
            if guard:
                chosen = self.read(guard.lstrip("!"), PREDICATE) != guard.startswith("!")
                self.active = threads[chosen]
                if not chosen.all():
                    waiting[place + 1].append(threads[~chosen])
            if not len(self.active) or opcode == "ret":
                continue
            try:
                step_for(opcode)(self, *operands)
            except Fault as fault:
                raise Fault(f"{fault}, at {opcode} {operands}") from None
            following = function.labels[operands[0]] if opcode.startswith("bra") else place + 1
            waiting[following].append(self.active)

    def read(self, operand, dtype):
        if operand in self.registers:
            bits = self.registers[operand][self.active]
        elif operand[0] in "-0123456789":
            number = int(re.sub("^0[fFdD]", "0x", operand).rstrip("U"), 0)
            bits = np.full(len(self.active), number % 2**64, BITS)
        elif re.fullmatch(r"%(p|r|rs|rd|f|fd)\d+", operand):  # the compiler's undefined value
            bits = np.full(len(self.active), 2**64 - 1, BITS)
        else:
            raise Fault(f"{operand} is not a known operand")
        return bits != 0 if dtype == PREDICATE else bits.astype(f"u{dtype.itemsize}").view(dtype)

    def write(self, register, values):
        """A signed value fills a wider register with its sign."""
        if register not in self.registers:
            self.registers[register] = np.full(self.count, 2**64 - 1, BITS)
        bits = values.view(f"u{values.itemsize}") if values.dtype.kind == "f" else values
        self.registers[register][self.active] = bits.astype(BITS)

    def read_vector(self, operands, dtype):
        operands = [operands] if isinstance(operands, str) else operands
        return np.stack([self.read(x, dtype) for x in operands], -1)

    def write_vector(self, registers, values):
        registers = [registers] if isinstance(registers, str) else registers
        for register, column in zip(registers, values.reshape(len(self.active), -1).T, strict=True):
            self.write(register, column)

    def address(self, operand, space):
        base, _, offset = operand[1:-1].partition("+")
        address = self.read(base, ADDRESS) + int(offset or 0)
        return address % 2**32 if space == "shared" else address

    def need_whole_warps(self):
        if (np.unique(self.active // 32, return_counts=True)[1] != 32).any():
            raise Fault("only part of a warp is here")


def step(pattern):
    """The function takes the pattern's groups, the threads, and then the operands."""
    return lambda function: STEPS.setdefault(pattern, function)


@functools.cache
def step_for(opcode):
    for pattern, function in STEPS.items():
        if found := re.fullmatch(pattern, opcode):
            return functools.partial(function, *found.groups())
    return functools.partial(compute, *meaning(opcode))


def compute(function, takes, threads, result, *operands):
    threads.write(result, function(*map(threads.read, operands, takes)))


@step(r"bra|bra\.uni|ret")
def jump(threads, label):
    """`Threads.run` does this."""


@step(r"mov\.(pred|[busf]\d+)|cvta(?:\.to)?\.(?:global|const|shared|local)\.(u64)")
def move(moved, address, threads, to, source):
    """It also packs and unpacks. No two spaces overlap here, so each address is a generic one."""
    whole = TYPES[moved or address]
    given, wanted = (
        whole if isinstance(x, str) else np.dtype(f"u{whole.itemsize // len(x)}")
        for x in (source, to)
    )
    threads.write_vector(to, threads.read_vector(source, given).view(wanted))


@step(r"(?:ld|st)\.param\.([busf]\d+)")
def pass_parameter(kind, threads, to, source):
    """Each part of a parameter is kept as a register."""
    threads.write(to.replace("+0]", "]"), threads.read(source.replace("+0]", "]"), TYPES[kind]))


@step(r"call\.uni")
def call(threads, results, name, arguments):
    """For the few long functions of the maths library that are not inlined."""
    function = threads.module.functions[name]
    given = zip(function.parameters, arguments, strict=True)
    known = threads.known | {f"[{x}]": threads.registers[f"[{y}]"] for x, y in given}
    callee = Threads(threads.module, threads.memory, known, threads.in_block)
    callee.run(function, threads.active)
    for part, bits in callee.registers.items():
        if part.startswith("[func_retval0"):
            threads.write(part.replace("func_retval0", *results), bits[threads.active])


@step(r"(add|sub|mad)(c)?(?:\.(lo|hi))?(?:(\.cc)|(?(2)|$))\.(u32)")
def with_carry(name, carry_in, half, carry_out, kind, threads, result, *operands):
    *factors, last = (threads.read(x, WORD) for x in operands)
    first = meaning(f"mul.{half}.{kind}").function(*factors) if half else factors[0]
    rest = last.astype("i8") + (threads.read("carry", PREDICATE) if carry_in else 0)
    total = first - rest if name == "sub" else first + rest
    threads.write(result, total.astype(WORD))
    if carry_out:
        threads.write("carry", total >> 32 != 0)


@step(r"ld(?:\.(global|const|shared|local))?(?:\.nc)?(?:\.v([24]))?\.([busf]\d+)")
def load(space, count, kind, threads, to, address):
    size = TYPES[kind].itemsize * int(count or 1)
    data = threads.memory.load(space, threads.address(address, space), size, threads.active)
    threads.write_vector(to, data.view(TYPES[kind]))


@step(r"st(?:\.(global|shared|local))?(?:\.v[24])?\.([busf]\d+)")
def store(space, kind, threads, address, source):
    data = threads.read_vector(source, TYPES[kind]).view(np.uint8)
    threads.memory.store(space, threads.address(address, space), data, threads.active)


@step(r"bar\.sync")
def barrier(threads, _):
    blocks = np.unique(threads.active // threads.in_block)
    others = (part for parts in threads.elsewhere.values() for part in parts)
    if any(np.isin(part // threads.in_block, blocks).any() for part in others):
        raise Fault("the threads of a block wait at different barriers")
    threads.memory.pass_barrier(blocks)


@step(r"cp\.async\.c[ag]\.shared\.global")
def copy_async(threads, to, source, size, source_size):
    memory, active, size = threads.memory, threads.active, int(size)
    counts, data = threads.read(source_size, WORD), np.zeros((len(active), size), np.uint8)
    if not np.isin(counts, (0, size)).all():
        raise Fault("a copy of only some of its bytes is not known")
    to, source, reads = threads.address(to, "shared"), threads.address(source, "global"), counts > 0
    data[reads] = memory.load("global", source[reads], size, active[reads])
    memory.store("shared", to, data, active)
    memory.mark(to, size, active, in_flight=True)
    threads.copies.append((to, size, active, threads.groups[active]))


@step(r"cp\.async\.commit_group")
def commit_group(threads):
    threads.groups[threads.active] += 1


@step(r"cp\.async\.wait_group")
def wait_group(threads, pending):
    copies, threads.copies = threads.copies, []
    for to, size, owners, group in copies:
        done = np.isin(owners, threads.active) & (group < threads.groups[owners] - int(pending))
        threads.memory.mark(to[done], size, owners[done], in_flight=False)
        if not done.all():
            threads.copies.append((to[~done], size, owners[~done], group[~done]))


@step(r"ldmatrix\.sync\.aligned\.m8n8\.x4(\.trans)?\.shared\.b16")
def ldmatrix(transposed, threads, to, address):
    threads.need_whole_warps()
    rows = threads.memory.load("shared", threads.address(address, "shared"), 16, threads.active)
    threads.write_vector(to, warps.ldmatrix(rows, transposed))


@step(r"shfl\.sync\.bfly\.b32")
def shuffle(threads, to, value, bits, last, members):
    threads.need_whole_warps()
    if (last, members) != ("31", "0xffffffff"):
        raise Fault("only a shuffle of the whole warp is known")
    values = threads.read(value, WORD).reshape(-1, 32)
    threads.write(to, values[:, np.arange(32) ^ int(bits)].ravel())


@step(r"mma\.sync\.aligned\.(m16n8k8|m16n8k16)\.row\.col\.f32\.(f16|bf16|tf32)\.\2\.f32")
def mma(shape, kind, threads, to, *operands):
    threads.need_whole_warps()
    a, b, c = (threads.read_vector(x, WORD).reshape(-1, 32, len(x)) for x in operands)
    threads.write_vector(to, warps.mma(shape, kind, a, b, c))
