"""Lesson 3: strides, views and copies."""

from tensorlab.course.kinds.predict_layout import PredictStrides
from tensorlab.course.kinds.predict_value import Choose

TASK = "What are the strides of `y`?"

EXERCISES = (
    PredictStrides(
        "fresh-strides",
        TASK,
        code="y = np.arange(60).reshape(3, 4, 5)",
        hints=(
            "Neighbours along the last axis are neighbours in memory.",
            "One step along any other axis passes over everything to the right of it.",
        ),
        mistakes={(4, 5, 1): "One step along axis 0 passes over 4 whole rows, of 5 cells each."},
        why="Each stride is the product of the sizes that come after its axis.",
    ),
    PredictStrides(
        "moved-axes",
        TASK,
        code="""
            x = np.arange(30).reshape(2, 3, 5)
            y = x.transpose(2, 0, 1)
        """,
        hints=(
            "Find the strides of `x` first.",
            "Axis 0 of `y` is axis 2 of `x`, and it brings its stride along.",
        ),
        mistakes={
            (15, 5, 1): "Those are the strides of `x`. They move with their axes.",
            (5, 1, 15): "That undoes the transpose. `(2, 0, 1)` lists the old axes in new order.",
        },
        why="A transpose shuffles the shape and the strides alike, and touches no cell.",
    ),
    PredictStrides(
        "every-other",
        TASK,
        code="""
            x = np.arange(42).reshape(6, 7)
            y = x[1::2, ::-1]
        """,
        level="medium",
        hints=(
            "Where a slice starts changes only the offset. Its step is what matters here.",
            "One step in `y` is how many steps in `x`, and in which direction?",
        ),
        mistakes={
            (2, -1): "Those are the steps of the slices. Each multiplies a stride of `x`.",
            (7, -1): "The next row of `y` is two rows of `x` further on.",
        },
        why="A slice multiplies the stride of its axis by its step.",
    ),
    PredictStrides(
        "stretched-strides",
        TASK,
        code="""
            x = np.arange(6).reshape(2, 1, 3)
            y = np.broadcast_to(x, (5, 2, 4, 3))
        """,
        level="medium",
        hints=(
            "`y` has 120 cells, and the memory still holds only 6 numbers.",
            "Which two axes did `x` really have? How far does a step along the others move?",
        ),
        why="A stride of 0 repeats a value without storing it again.",
    ),
    PredictStrides(
        "diagonal-stride",
        TASK,
        code="""
            x = np.arange(48).reshape(4, 3, 4)
            y = np.einsum("iji->ji", x)
        """,
        level="hard",
        hints=(
            "Nothing is summed, so `y` is a view. Write the address of `x[i, j, i]`.",
            "Collect the terms in `i`: one step of `i` moves along two axes of `x` at once.",
        ),
        mistakes=dict.fromkeys([(4, 12), (4, 1)], "`i` is on two axes of `x`, and moves both."),
        why="The address is `12*i + 4*j + i`. A diagonal's stride is the sum of its axes' strides.",
    ),
    Choose(
        "flatten-it",
        "Three of these are views of `x`. Which one has to copy?",
        [
            "x[1:3].reshape(-1)",
            "x[:, ::2].reshape(-1)",
            "x[:, :3].reshape(-1)",
            "x.T[2].reshape(-1)",
        ],
        "x[:, :3].reshape(-1)",
        code="x = np.arange(24).reshape(4, 6)",
        level="hard",
        hints=(
            "Here each number is its own address. Write out the first few of each result.",
            "A view with one axis has one stride, so its addresses must be evenly spaced.",
        ),
        mistakes={
            "a": "Whole rows lie end to end: 6, 7, 8, and so on to 17. One stride does it.",
            "b": "It skips cells, but evenly: 0, 2, 4, and the next row goes on with 6, 8, 10.",
            "d": "That is one column, 2, 8, 14, 20. Its cells are far apart, but evenly so.",
        },
        why="Its addresses run 0, 1, 2, 6, 7, 8. No single stride makes both of those steps.",
    ),
)
