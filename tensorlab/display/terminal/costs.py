"""What an operation costs: as counted, and as measured."""

import re
from collections.abc import Iterator

from rich.text import Text

from tensorlab.call.operation import Operation
from tensorlab.common.phrases import few
from tensorlab.display.model.listing_rows import has_lines
from tensorlab.display.model.numbers import amount, byte_size, duration
from tensorlab.display.model.tables import cost_rows, largest_intermediate
from tensorlab.display.terminal.programs import listing_lines, rows_of
from tensorlab.display.terminal.screen import Block, Pen, quiet
from tensorlab.explain.notes.on_sizes import blas_advice
from tensorlab.explain.timing import Timing
from tensorlab.ir.cost import Cost

MOST_STEPS = 12


def cost_view(pen: Pen, operation: Operation) -> Iterator[Block]:
    facts = operation.cost
    yield _lines(pen, operation, facts) if has_lines(operation) else _steps(pen, facts)
    words = [in_symbols(facts)]
    if facts.naive_flops > facts.flops > 0:
        words.append(
            f"Without pairwise steps it would take {amount(facts.naive_flops)} FLOPs, "
            f"{_times(facts.naive_flops, facts.flops)} as many."
        )
    words += largest_intermediate(facts)
    moved = f"It moves {byte_size(facts.bytes)}. " * has_lines(operation)
    words.append(f"{moved}Bytes count each tensor once for each step that reads or writes it.")
    yield pen.wrap(" ".join(words))
    if not has_lines(operation) and (advice := blas_advice(operation)):
        yield pen.wrap(advice)


def _steps(pen: Pen, facts: Cost) -> Block:
    rows: list[tuple[Text | str, ...]] = [
        (pen.formula(row["formula"]), str(row["shape"]), row["flops"], row["bytes"])
        for row in cost_rows(facts)[:MOST_STEPS]
    ]
    if left_out := len(facts.steps) - len(rows):
        rows.append((quiet(f"… {left_out:,} more"), "", "", ""))
    if len(facts.steps) > 1:
        rows.append((Text("total", "bold"), "", amount(facts.flops), byte_size(facts.bytes)))
    return pen.table(("step", "shape", ">FLOPs", ">bytes"), rows)


def _lines(pen: Pen, operation: Operation, facts: Cost) -> Block:
    """The listing, with an arrow at the line that takes most."""
    dearest = max(range(len(facts.lines)), key=lambda n: facts.lines[n].flops)
    lines = listing_lines(pen, rows_of(operation), ("cost", "flops", "memory"), dearest + 1)
    share = facts.lines[dearest].flops / max(facts.flops, 1)
    whole = f"{amount(facts.flops)} FLOPs, and {byte_size(facts.peak_memory)} at the peak."
    most = quiet(f" Line {dearest + 1} takes {share:.0%}." * (len(facts.lines) > 1))
    return [*lines, Text(), *pen.wrap(Text.assemble(("In all, ", "bold"), (whole, "bold"), most))]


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
