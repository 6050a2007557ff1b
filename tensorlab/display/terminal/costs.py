"""What an operation costs: as counted, and as measured."""

import re
from collections.abc import Iterator

from rich.text import Text

from tensorlab.call.operation import Operation
from tensorlab.common.phrases import few
from tensorlab.display.model.numbers import amount, byte_size, duration
from tensorlab.display.model.tables import cost_rows, largest_intermediate
from tensorlab.display.terminal.screen import Block, Pen, quiet
from tensorlab.explain.notes.on_sizes import blas_advice
from tensorlab.explain.timing import Timing
from tensorlab.ir.cost import Cost

MOST_STEPS = 12


def cost_view(pen: Pen, operation: Operation) -> Iterator[Block]:
    facts = operation.cost
    rows: list[tuple[Text | str, ...]] = [
        (pen.formula(row["formula"]), str(row["shape"]), row["flops"], row["bytes"])
        for row in cost_rows(facts)[:MOST_STEPS]
    ]
    if left_out := len(facts.steps) - len(rows):
        rows.append((quiet(f"… {left_out:,} more"), "", "", ""))
    if len(facts.steps) > 1:
        rows.append((Text("total", "bold"), "", amount(facts.flops), byte_size(facts.bytes)))
    yield pen.table(("step", "shape", ">FLOPs", ">bytes"), rows)
    if len(facts.lines) > 1:
        lines = [(x.name, amount(x.flops), x.flops_in_symbols.brief) for x in facts.lines]
        more = [(quiet(f"… {len(lines) - MOST_STEPS:,} more"), "", "")] * (len(lines) > MOST_STEPS)
        yield pen.table(("line", ">FLOPs", "in symbols"), [*lines[:MOST_STEPS], *more])
    words = [in_symbols(facts)]
    if facts.naive_flops > facts.flops > 0:
        words.append(
            f"In one nest of loops it would take {amount(facts.naive_flops)} FLOPs, "
            f"{_times(facts.naive_flops, facts.flops)} as many."
        )
    words += largest_intermediate(facts)
    words.append("Bytes count each tensor once for each step that reads or writes it.")
    yield pen.wrap(" ".join(words))
    if advice := blas_advice(operation):
        yield pen.wrap(advice)


def in_symbols(costs: Cost) -> str:
    flops, peak = costs.flops_in_symbols.brief, costs.peak_in_symbols.brief
    used = set(re.findall(r"\w+", re.sub("[⁰¹²³⁴-⁹]", " ", f"{flops} {peak}")))
    sizes = few(f"{symbol} = {size}" for symbol, size in costs.symbols.items() if symbol in used)
    return (
        f"{f'With {sizes}, it' if sizes else 'It'} takes {flops} FLOPs, and holds at most "
        f"{peak} bytes ({byte_size(costs.peak_memory)}) beside its operands."
    )


def timing_view(pen: Pen, operation: Operation, timing: Timing) -> Iterator[Block]:
    flops = operation.job.program.flops

    def row(name: str, seconds: float, remark: str) -> tuple[Text | str, ...]:
        rate = f"{flops / seconds / 1e9:.3g}" if flops and seconds else ""
        return name, Text(duration(seconds), "bold"), rate, quiet(remark)

    rows = [row(timing.backend, timing.best, f"the first call took {duration(timing.first)}")]
    if timing.numpy is not None:
        rows.append(row("np.einsum", timing.numpy, "with optimize=True"))
    yield pen.table(("ran on", ">best time", ">GFLOP/s", ""), rows)
    if timing.best < 1e-4:
        yield pen.wrap(quiet("Most of so short a time is the call itself. Try larger sizes."))


def _times(more: int, fewer: int) -> str:
    return f"{amount(more // fewer) if more > 100 * fewer else format(more / fewer, '.3g')} times"
