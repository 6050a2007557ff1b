"""What in a picture is not the user's own, in the words that every display prints."""

from collections import defaultdict
from collections.abc import Iterator

from tensorlab.call.operation import Operand, Operation
from tensorlab.call.stand_ins import MADE_UP, Example, Origin
from tensorlab.common.phrases import few
from tensorlab.runtime.arrays import LazyArray


def origin(operand: Operand) -> Origin:
    if isinstance(operand, Example):
        return operand.origin
    if isinstance(operand, LazyArray):
        return Origin(strides=MADE_UP, why="a Dask array lies in chunks")
    return Origin()


def origins(operation: Operation) -> dict[str, Origin]:
    """By each operand's name."""
    pairs = zip(operation.program.inputs, operation.operands, strict=True)
    return {buffer.name: origin(operand) for buffer, operand in pairs}


def notice(operation: Operation) -> str:
    """Sentences such as "The values of B are made up." Empty if all is the user's."""
    names = defaultdict(list)
    for name, source in origins(operation).items():
        names[source].append(name)
    if _all_made_up(operation):
        return f"The {'operands' if operation.made_up else 'values and strides'} are made up."
    sentences = [
        f"The {what} of {few(listed)} are {how}{f': {source.why}' * bool(source.why)}."
        for source, listed in names.items()
        for what, how in _claims(source)
    ]
    if any(source.values for source in names):
        sentences.append(f"{operation.program.result.name} is computed from these values.")
    return " ".join(sentences)


def marks(operation: Operation) -> dict[str, Origin]:
    """What to write beside each tensor, by name. Where all are made up, the notice says enough."""
    sources = origins(operation)
    if _all_made_up(operation):
        return {}
    program, computed = operation.program, dict[str, str]()
    for nest in program.stages:
        made = nest.result.buffer.name
        read = (x.name for x in nest.buffers)
        words = (sources[x].values if x in sources else computed.get(x, "") for x in read)
        computed[made] = max(words)
    phrases = {x: how and f"from {how.replace(' ', '-')} values" for x, how in computed.items()}
    return {name: Origin(phrase) for name, phrase in phrases.items()} | sources


def _claims(source: Origin) -> Iterator[tuple[str, str]]:
    if source.values and source.values == source.strides:
        yield "values and strides", source.values
        return
    for what, how in (("values", source.values), ("strides", source.strides)):
        if how:
            yield what, how


def _all_made_up(operation: Operation) -> bool:
    """Whether the user gave only shapes, or no operands at all."""
    given = (x for x in operation.operands if not (isinstance(x, Example) and x.ones))
    return set(map(origin, given)) == {Origin(MADE_UP, MADE_UP)}
