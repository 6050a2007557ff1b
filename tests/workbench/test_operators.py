"""The browser's arithmetic, held to the code that the backends run."""

import itertools

import numpy as np

from tensorlab.codegen.scalars import KNOWN
from tensorlab.display.html.assets import script
from tensorlab.ir.operators import CASTS, OPERATORS

VALUES = np.array([-2.5, -0.5, 0, 0.3, 1.5, 2])
APPLY = """([name, rows]) => operators.knows(name, false)
    && rows.map(row => operators.apply(name, row.map(x => [x, 0]))[0])"""


def test_every_operator_that_the_browser_knows_agrees_with_numpy(show):
    page, unknown = show(f"<script>const operators = {script('model/operators.js')}</script>"), []
    for name, operator in OPERATORS.items():
        rows = list(itertools.product(VALUES, repeat=operator.arity))
        if operator.takes == "i":
            rows = list(itertools.product(range(-40, 41), *[(1, 2, 5)] * (operator.arity - 1)))
        if not (found := page.evaluate(APPLY, [name, np.array(rows).tolist()])):
            unknown.append(name)
            continue
        template = operator.code.join(["{0}", "{1}"]) if operator.form == "infix" else operator.code
        code = template.format("x[0]", "x[1]", "x[2]", zero=0, one=1)
        with np.errstate(all="ignore"):
            wanted = [complex(eval(code, {"np": np, "x": row, **KNOWN})).real for row in rows]
        np.testing.assert_allclose(found, wanted, rtol=1e-12, err_msg=name)
    wrapping = {name for name in CASTS if "int" in name} - {"int64"}
    rare = {"dawsn", "beats_max", "beats_min", "round_at_random", "random_bits"}
    assert set(unknown) == wrapping | rare
