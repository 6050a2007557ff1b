"""Lesson 8: why it is slow."""

from tensorlab.course.kinds.predict_value import Choose, PredictValue

EXERCISES = (
    PredictValue(
        "count-flops",
        "How many FLOPs does `bij,jk->bik` take on shapes (5, 10, 20) and (20, 30)? Count one "
        "multiplication and one addition for each term.",
        2 * 5 * 10 * 20 * 30,
        unit="FLOPs",
        hints=(
            "There is one loop for each different label, and one term for each turn of them all.",
            "Multiply the sizes of the four labels. What does each term cost?",
        ),
        mistakes={
            5 * 10 * 20 * 30: "That is the number of terms. Each of them costs two operations.",
            5 * 10 * 30: "That is the number of cells in the result. Each one is a sum.",
            2 * 5 * 10 * 20 * 20 * 30: "`j` is in both operands, but it is only one loop.",
        },
        why="The work is the product of all the sizes, summed or not, times two.",
    ),
    Choose(
        "cheapest-order",
        "`A` is 200 × 5, `B` is 5 × 300 and `C` is 300 × 10. Which way to their product takes the "
        "fewest FLOPs?",
        ["(AB)C", "A(BC)", "all three in one nest of loops"],
        "A(BC)",
        hints=(
            "A product of an m × n matrix and an n × p one has m·n·p terms.",
            "Each order has two products. How large is the matrix between them?",
        ),
        mistakes={
            "a": "`AB` is 200 × 300: far larger than what it was made from. Count its terms.",
            "c": "One nest has 200 × 5 × 300 × 10 terms, as it repeats work that pairs share.",
        },
        why="It has 25,000 terms, against 900,000 for `(AB)C` and 3,000,000 for one nest.",
    ),
    PredictValue(
        "intermediate",
        "In `bqd,bkd,bke->bqe`, b is 2, q and k are 1000, and d and e are 16. The first two "
        "operands are multiplied first. How many cells does that intermediate have?",
        2 * 1000 * 1000,
        unit="cells",
        level="medium",
        hints=(
            "A label can be summed once no later operand has it, and the result lacks it.",
            "Of b, q, k and d, which are still needed after the first step?",
        ),
        mistakes={
            2 * 1000 * 1000 * 16: "That keeps `d`, which nothing needs after the first step.",
            2 * 16 * 16: "That is the intermediate if the last two operands go first.",
            2 * 1000: "`k` cannot be summed yet: the third operand still needs it.",
        },
        why="It is `bqk`. With the last two operands first it would be `bde`, only 512 cells.",
    ),
    PredictValue(
        "inner-stride",
        "`A` is a new float32 array of shape (50, 40, 30). How many bytes apart are the cells that "
        "two successive turns of the innermost loop read?",
        30 * 4,
        code="""
            for k in range(30):
                for i in range(50):
                    for j in range(40):
                        total += A[i, j, k]
        """,
        unit="bytes",
        level="medium",
        hints=(
            "Only `j` changes from one turn to the next. What is the stride of its axis?",
            "A float32 takes 4 bytes.",
        ),
        mistakes={
            30: "That counts cells. How many bytes does each take?",
            4: "That would be so if the innermost loop ran along the last axis.",
            30 * 8: "These are float32, not float64.",
        },
        why="That is more than a 64-byte cache line, so every turn reads another line.",
    ),
    Choose(
        "loop-order",
        "All three matrices are large, and stored row by row. Which label should the innermost "
        "loop have?",
        ["i", "j", "k"],
        "i",
        code="C[j, i] += A[k, i] * B[j, k]",
        level="medium",
        hints=(
            "For each label, find its stride in each of the three matrices.",
            "A stride of 1 is good, and so is 0. A stride of a whole row is not.",
        ),
        mistakes={
            "j": "`j` jumps a whole row of both `C` and `B` at every turn.",
            "k": "`k` walks along a row of `B`, but jumps a whole row of `A` at every turn.",
        },
        why="It walks along rows of `C` and `A`, and stays on one cell of `B`.",
    ),
    PredictValue(
        "tile-loads",
        "Two 64 × 64 matrices are multiplied in tiles. Each 16 × 8 tile of the result stays in "
        "registers, while the rows of `A` and the columns of `B` that it needs are loaded once. "
        "How many cells of `A` and `B` are loaded in all?",
        (64 // 16) * (64 // 8) * (16 + 8) * 64,
        unit="cells",
        level="hard",
        hints=(
            "One tile needs 16 rows of `A` and 8 columns of `B`. How long is each?",
            "How many tiles cover the result?",
        ),
        mistakes={
            2 * 64**3: "That is the count with no tiles: two loads for every term.",
            2 * 64**2: "Each cell is loaded again by every tile that needs it.",
            (16 + 8) * 64: "That is for one tile.",
        },
        why="32 tiles load 1,536 cells each. Without tiles it would be 524,288 loads.",
    ),
)
