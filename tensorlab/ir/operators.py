"""The table of scalar operations. A row with a description is also a function of `tl.ops`.

`code` is Python over the arguments {0}, {1} and so on, which every backend runs.
A derivative is the cotangent of one argument, written with other rows: x, y and z are the
arguments, r is the result and g is its cotangent. An argument without one has the gradient zero.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Operator:
    code: str  # or the infix between any number of arguments
    arity: int
    derivatives: tuple[str | None, ...] = ()
    description: str = ""
    takes: str = "fc"  # the kinds of dtype that it computes in; other integers become floats
    gives: Literal["same", "bool", "real", "choice", "named"] = "same"
    library: str = ""  # the kinds for which it calls the maths library, as NumPy does best
    by_kind: Mapping[str, str] = field(default_factory=dict)  # other code for a kind of dtype
    compiled: Mapping[str, str] = field(default_factory=dict)  # the same, where Numba is not NumPy
    complex_derivatives: tuple[str, ...] = ()  # where they differ
    # Where brackets are needed: a call has its own, and a method needs them round its argument.
    form: Literal["call", "method", "expression", "infix"] = "call"
    scalar_only: bool = False  # it branches on its arguments, and so cannot take whole arrays

    def code_for(self, kind: str, compiled: bool) -> str:
        code = self.by_kind.get(kind, self.code)
        return self.compiled.get(kind, code) if compiled else code


CASTS = (
    *(f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)),
    *("float32", "float64", "complex64", "complex128"),
)
REAL, NUMBERS, ORDERED, ANY = "f", "iufc", "biuf", "biufc"


def _smooth(name: str, derivative: str, description: str) -> Operator:
    return Operator(f"np.{name}({{0}})", 1, (derivative,), description, library="fc")


def _test(code: str, description: str = "", takes: str = ORDERED) -> Operator:
    return Operator(code, 2, (), description, takes, "bool", form="expression")


def _beats(sign: str) -> Operator:
    nan_wins = "{0} != {0} and ({1} == {1} or {2} < {3})"
    code = f"{{0}} {sign} {{1}} or {{0}} == {{1}} and {{2}} < {{3}} or {nan_wins}"
    return Operator(code, 4, (), "", ORDERED, "bool", form="expression", scalar_only=True)


def _fixed_point(code: str, arity: int) -> Operator:
    return Operator(code, arity, takes="i", scalar_only=True)


OPERATORS: dict[str, Operator] = {
    # Arithmetic. A sum or a product can have any number of arguments.
    "add": Operator(" + ", 2, ("g", "g"), "x + y.", ANY, by_kind={"b": " | "}, form="infix"),
    "multiply": Operator(
        " * ", 2, ("g * y", "g * x"), "x * y.", ANY, by_kind={"b": " & "}, form="infix"
    ),
    "subtract": Operator("{0} - {1}", 2, ("g", "-g"), "x - y.", NUMBERS, form="expression"),
    "divide": Operator(
        "{0} / {1}",
        2,
        ("g / y", "-g * r / y"),
        "x / y.",
        compiled={"c": "complex_divide({0}, {1})"},
        form="expression",
    ),
    "floor_divide": Operator(
        "{0} // {1}",
        2,
        (),
        "x / y, rounded down.",
        "iuf",
        compiled={"i": "-{0} if {1} == -1 else {0} // {1}"},
        form="expression",
    ),
    "remainder": Operator(
        "{0} % {1}", 2, ("g", "-g * (x // y)"), "x % y, with y's sign.", "iuf", form="expression"
    ),
    "negative": Operator("-{0}", 1, ("-g",), "-x.", NUMBERS, form="expression"),
    "square": Operator("{0} * {0}", 1, ("2 * g * x",), "x².", NUMBERS, form="expression"),
    "fma": Operator(
        "{0} * {1} + {2}",
        3,
        ("g * y", "g * x", "g"),
        "x * y + z, in one pass.",
        NUMBERS,
        form="expression",
    ),
    "power": Operator(
        "{0} ** {1}",
        2,  # at x = 0 the textbook derivatives would be 0 times infinity
        ("g * y * x ** (0 if y == 0 else y - 1)", "g * r * log(1 if x == 0 else x)"),
        "x to the power y.",
        NUMBERS,
        library="fc",
        compiled={
            **dict.fromkeys("iu", "{dtype}(whole_power({0}, {1}))"),
            "c": "complex_power({0}, {1})",
        },
        form="expression",
    ),
    "sqrt": Operator("np.sqrt({0})", 1, ("g / (2 * r)",), "The square root.", library="c"),
    "hypot": Operator(
        "np.hypot({0}, {1})",
        2,
        ("g * (x / (1 if r == 0 else r))", "g * (y / (1 if r == 0 else r))"),
        "The square root of x² + y², without overflow.",
        REAL,
        library="fc",
    ),
    # Exponentials and logarithms.
    "exp": _smooth("exp", "g * r", "e to the power x."),
    "log": _smooth("log", "g / x", "The natural logarithm."),
    "log2": _smooth("log2", "g / (x * 0.6931471805599453)", "The logarithm to base 2."),
    "log10": _smooth("log10", "g / (x * 2.302585092994046)", "The logarithm to base 10."),
    # Trigonometry.
    "sin": _smooth("sin", "g * cos(x)", "The sine."),
    "cos": _smooth("cos", "-g * sin(x)", "The cosine."),
    "tan": _smooth("tan", "g * (1 + square(r))", "The tangent."),
    "sinh": _smooth("sinh", "g * cosh(x)", "The hyperbolic sine."),
    "cosh": _smooth("cosh", "g * sinh(x)", "The hyperbolic cosine."),
    "tanh": Operator(
        "np.tanh({0})",
        1,
        ("g * sigmoid(2 * x) * sigmoid(-(2 * x)) * 4",),  # 1 - r² has no digits far out
        "The hyperbolic tangent.",
        library="fc",
        compiled={"c": "complex_tanh({0})"},
    ),
    "arcsin": _smooth("arcsin", "g / (sqrt(1 - x) * sqrt(1 + x))", "The inverse sine."),
    "arccos": _smooth("arccos", "-g / (sqrt(1 - x) * sqrt(1 + x))", "The inverse cosine."),
    "arctan": _smooth("arctan", "g / (1 + square(x))", "The inverse tangent."),
    "arcsinh": Operator(
        "np.arcsinh({0})",
        1,
        ("g / hypot(1, x)",),
        "The inverse hyperbolic sine.",
        library="fc",
        complex_derivatives=("g / cosh(r)",),
    ),
    "arccosh": _smooth("arccosh", "g / (sqrt(x - 1) * sqrt(x + 1))", "The inverse of cosh."),
    "arctanh": _smooth("arctanh", "g / (1 - x) / (1 + x)", "The inverse hyperbolic tangent."),
    "arctan2": Operator(
        "np.arctan2({0}, {1})",
        2,
        ("g * (y / hypot(x, y) / hypot(x, y))", "-g * (x / hypot(x, y) / hypot(x, y))"),
        "The angle whose tangent is x / y, in the right quadrant.",
        REAL,
        library="fc",
    ),
    # Activations and special functions.
    "relu": Operator(
        "{zero} if {0} <= {zero} else {0}",
        1,
        ("0 if x <= 0 else g",),
        "x where it is positive, and otherwise 0.",
        "iuf",
        form="expression",
        scalar_only=True,
    ),
    "sigmoid": Operator(
        "{one} / ({one} + np.exp(-{0}))",
        1,
        ("g * r * sigmoid(-x)",),  # 1 - r would have no digits left where r is near 1
        "1 / (1 + exp(-x)).",
        library="fc",
        by_kind={"c": "np.exp(-np.log({one} + np.exp(-{0})))"},
        form="expression",  # 1 / (inf + inf j) is NaN
    ),
    "erf": Operator(
        "erf({0})",
        1,
        ("g * 1.1283791670955126 * exp(-square(x))",),
        "The error function.",
        REAL,
        scalar_only=True,
    ),
    "dawsn": Operator(
        "dawsn({0})",
        1,  # far out 2 * x * r is almost 1, and a series has the digits that the difference lacks
        (
            "g * (1 - 2 * x * r if abs(x) < 40 else "
            "-2 * r * r * (1 + r * r * (2 + r * r * (16 + 216 * r * r))))",
        ),
        "Dawson's integral.",
        REAL,
        scalar_only=True,
    ),
    # Signs and rounding. In a derivative x stands for its conjugate, so conj(x) is x itself.
    "abs": Operator(
        "abs({0})",
        1,
        ("g * sign(x)",),
        "The magnitude.",
        NUMBERS,
        "real",
        complex_derivatives=("0 if x == 0 else real(g) * (conj(x) / abs(x))",),
    ),
    "sign": Operator(  # Numba's np.sign takes a large unsigned number for a negative one
        "{one} if {0} > {zero} else -{one} if {0} < {zero} else {0}",
        1,
        (),
        "-1, 0 or 1.",
        "iuf",
        form="expression",
        scalar_only=True,
    ),
    "floor": Operator("np.floor({0})", 1, (), "The nearest whole number below.", REAL),
    "ceil": Operator("np.ceil({0})", 1, (), "The nearest whole number above.", REAL),
    "rint": Operator("np.rint({0})", 1, (), "The nearest whole number, with ties to even.", REAL),
    "conj": Operator(
        "{0}.conjugate()", 1, ("conj(g)",), "The complex conjugate.", ANY, form="method"
    ),
    "real": Operator("{0}.real", 1, ("real(g)",), "The real part.", ANY, "real", form="method"),
    "detach": Operator("{0}", 1, takes=ANY, form="expression"),  # x, with no gradient
    # Choices. A NaN is never lost, and in a tie x takes the gradient.
    "maximum": Operator(
        "np.maximum({0}, {1})",
        2,
        ("0 if x < y else g", "g if x < y else 0"),
        "The larger.",
        ORDERED,
    ),
    "minimum": Operator(
        "np.minimum({0}, {1})",
        2,
        ("0 if x > y else g", "g if x > y else 0"),
        "The smaller.",
        ORDERED,
    ),
    "where": Operator(
        "{1} if {0} else {2}",
        3,
        (None, "g if x else 0", "0 if x else g"),
        "y where x is true, and otherwise z.",
        ANY,
        "choice",
        form="expression",
        scalar_only=True,
    ),
    # Comparisons.
    "equal": _test("{0} == {1}", "x == y.", ANY),
    "not_equal": _test("{0} != {1}", "x != y.", ANY),
    "less": _test("{0} < {1}", "x < y."),
    "less_equal": _test("{0} <= {1}", "x <= y."),
    "greater": _test("{0} > {1}", "x > y."),
    "greater_equal": _test("{0} >= {1}", "x >= y."),
    # Does the term {0} at position {2} take the place of {1} at {3}? A NaN beats every number.
    "beats_max": _beats(">"),
    "beats_min": _beats("<"),
    # Casts, each named after the dtype that it gives.
    **{
        name: Operator(
            f"np.{name}({{0}})", 1, ("g",) * ("int" not in name), takes=ANY, gives="named"
        )
        for name in CASTS
    },
    # Fixed point, on int64. The functions are in codegen/scalars.py.
    "round_nearest": _fixed_point("round_nearest({0}, {1})", 2),
    "round_to_zero": _fixed_point("round_to_zero({0}, {1})", 2),
    "round_down": _fixed_point("round_down({0}, {1})", 2),
    "round_at_random": _fixed_point("round_at_random({0}, {1}, {2})", 3),
    "random_bits": _fixed_point("random_bits({0}, {1})", 2),
    "saturate": _fixed_point("saturate({0}, {1})", 2),
    "wrap_around": _fixed_point("wrap_around({0}, {1})", 2),
}
