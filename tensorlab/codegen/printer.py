"""Print statements as Python. A target says how it writes cells, and what else differs."""

from collections.abc import Sequence

from tensorlab.codegen.source import Lines, literal, typed
from tensorlab.codegen.statements import Assign, Block, For, If, Place, Update
from tensorlab.ir.expression import Access, Const, Expr, expr_text, operators_in, with_total
from tensorlab.ir.nest import Guard, Lookup, Loops, Nest, leaf_text


class Printer(Lines):
    compiled = True  # by Numba, which must be told the type of every constant

    def __init__(self, nest: Nest) -> None:
        super().__init__()
        self.nest = nest

    def cell(self, access: Access) -> str:
        raise NotImplementedError

    def open_joined(self, loops: Loops) -> None:
        """Open one loop that gives all of these their values."""
        raise NotImplementedError

    def emit(self, block: Block) -> None:
        with self.scope():
            self.open_under(block)

    def open_under(self, block: Block) -> None:
        """Print the block, and stay under any `if` that it ends with."""
        depth = self.depth
        for statement in block:
            self.depth = depth
            match statement:
                case For(loops, body):
                    with self.scope():
                        self.loop(loops, *_under_conditions(body))
                case If():
                    conditions, body = _under_conditions([statement])
                    self.open_if(map(self.condition, conditions))
                    self.open_under(body)
                case Assign(place, value):
                    self.assign(place, self.text(value))
                case Update(total, term):
                    self.update(self.place(total), term)
                case Lookup():
                    self.look_up(statement)

    def loop(self, loops: Loops, conditions: Sequence[Guard | Expr], body: Block) -> None:
        if len(loops) > 1:
            self.open_joined(loops)
        else:
            self.open(f"for {loops[0].label} in range({loops[0].size})")
        self.open_if(map(self.condition, conditions))
        self.emit(body)

    def condition(self, condition: Guard | Expr) -> str:
        """A guard is written without a lower bound that cannot fail."""
        if not isinstance(condition, Guard):
            return self.text(condition)
        position, sizes = condition.position, self.nest.sizes
        lowest, _ = position.bounds({label: sizes.get(label, 1) for label in position.labels})
        return f"{'0 <= ' if lowest < 0 else ''}{position} < {condition.size}"

    def assign(self, place: Place, value: str) -> None:
        self.add(f"{self.place(place)} = {value}")

    def update(self, total: str, term: Expr) -> None:
        reducer, kind, text = self.nest.reducer, self.nest.dtype.kind, self.text(term)
        if kind == "b":
            self.add(f"{total} {'&' if reducer.name in ('min', 'prod') else '|'}= {text}")
        elif reducer.narrow is not None:
            text = f"({text})" if set(operators_in(term)) - {"multiply"} else text
            self.add(f"{total} = {with_total(reducer.narrow, f'{total} + {text}', leaf_text)}")
        elif reducer.name in ("sum", "prod"):
            self.add(f"{total} {'+' if reducer.name == 'sum' else '*'}= {text}")
        else:
            self.add(f"term = {text}")
            beats = f"term {'>' if reducer.name == 'max' else '<'} {total}"
            if reducer.ordered and kind == "f" and not self.compiled:  # there, 0.0 is above -0.0
                lower = total if reducer.name == "max" else "term"
                beats += f" or term == {total} and np.signbit({lower})"
            is_nan = " or term != term" if kind in "fO" else ""
            self.add(f"if {beats}{is_nan}:{'  # a NaN always wins' if is_nan else ''}")
            self.add(f"    {total} = term")

    def look_up(self, lookup: Lookup) -> None:
        label = lookup.label
        self.add(f"{label} = {self.position(lookup)}")
        if lookup.bounds(self.nest.sizes)[0] < 0:
            self.add(f"{label} += {self.size_of(lookup)} if {label} < 0 else 0")

    def position(self, lookup: Lookup) -> str:
        """On the host, its range has been checked before the kernel runs."""
        value = self.text(lookup.value)
        return f"np.int64({value})" if lookup.table else value

    def size_of(self, lookup: Lookup) -> str:
        return str(lookup.size)

    def text(self, expr: Expr) -> str:
        return expr_text(expr, self.leaf, wrap=self.compiled)

    def leaf(self, leaf: Expr) -> str:
        if isinstance(leaf, Const):
            return typed(leaf.value, leaf.dtype) if self.compiled else literal(leaf.value)
        return self.read(leaf) if isinstance(leaf, Access) else str(leaf)

    def read(self, access: Access) -> str:
        """The value in a cell."""
        return self.cell(access)

    def place(self, place: Place) -> str:
        return self.cell(place) if isinstance(place, Access) else place.text


def _under_conditions(block: Block) -> tuple[list[Guard | Expr], Block]:
    """The conditions that the whole block stands under, and what they guard."""
    conditions: list[Guard | Expr] = []
    while len(block) == 1 and isinstance(block[0], If):
        conditions += block[0].conditions
        block = block[0].body
    return conditions, block
