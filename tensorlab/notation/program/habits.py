"""What people write out of habit, from Python, LaTeX or a library, as a program would say it."""

import re
from collections.abc import Sequence

_RESPELLED = {
    r"\b(?:np|numpy|jnp|torch|math|tl|F)\.(?=[a-z])": "",
    r"\^": "**",
    "²": "**2",
    "³": "**3",
    "π": "pi",
    "∞": "inf",
    r"√(?=\()": "sqrt",
    r"[Σ∑]|\\sum": "sum",
    r"\b(sum|mean|max|min|softmax)_\{?([\w,]+)\}? ?\(": r"\1[\2](",
    r"(?<=\w)'": "2",  # i' is another label
    r"\[([^\[\]:]*)\]\[": r"[\1,",
    r"(?<![\w.])([0-9.]+) ?(?![eE][-+]?[0-9]|for\b|j\b(?![^\[]*\]))(?=[^\W\d]|\()": r"\1*",
}

# x is the argument, k stands for the labels in square brackets, and a and b are further arguments.
_WRITTEN_OUT = {
    "rsqrt": "(1 / sqrt({x}))",
    "silu": "({x} * sigmoid({x}))",
    "gelu": "({x} * (1 + erf({x} / sqrt(2))) / 2)",
    "softplus": "(maximum({x}, 0) + log(1 + exp(-abs({x}))))",
    "clip": "minimum(maximum({x}, {a}), {b})",
    "clamp": "minimum(maximum({x}, {a}), {b})",
    "pow": "({x}**{a})",
    "ln": "log({x})",
    "log_softmax": "({x} - logsumexp[{k}]({x}))",
    "var": "mean[{k}](({x} - mean[{k}]({x}))**2)",
    "std": "sqrt(mean[{k}](({x} - mean[{k}]({x}))**2))",
    "norm": "sqrt(sum[{k}]({x}**2))",
}


def respelled(text: str) -> str:
    pieces = re.split("(#.*)", text)  # code and comments in turn
    for habit, ours in _RESPELLED.items():
        pieces[::2] = (re.sub(habit, ours, code) for code in pieces[::2])
    return "".join(pieces)


def written_out(name: str, arguments: Sequence[str], labels: Sequence[str] = ()) -> list[str]:
    """A library's function in terms of ours, if it is a well-known one."""
    simple = r"[\w.]+(\[[^\[\]]*\])?"
    wrapped = (x if re.fullmatch(simple, x) else f"({x})" for x in arguments)
    given = dict(zip("xab", wrapped, strict=False)) | ({"k": ",".join(labels)} if labels else {})
    template = _WRITTEN_OUT.get(name, "")
    fits = len(arguments) <= 3 and set(re.findall(r"{(.)}", template)) == given.keys()
    return [template.format(**given)] if template and fits else []
