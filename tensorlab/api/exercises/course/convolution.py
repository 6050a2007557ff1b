"""Lesson 6: convolution, pooling and shapes through a network."""

from tensorlab.api.exercises.predicting import PredictShape
from tensorlab.api.exercises.writing import FindBug, WriteSpec

EXERCISES = (
    WriteSpec(
        "sliding-window",
        "Slide the filter `w` along the signal `x`, one cell at a time and never past its ends. At "
        "each place, multiply the cells that overlap and add them up.",
        "i+k,k->i",
        names="x w -> y",
        hints=(
            "Use one label for where the window starts, and one for the place inside it.",
            "An axis can be a sum of labels. Which cell of `x` does `w[k]` meet in window `i`?",
        ),
        why="A convolution is a matrix-vector product whose matrix is `x`, read with overlaps.",
    ),
    PredictShape(
        "conv-shape",
        "What is the shape of `y`?",
        code="""
            x, w = np.ones(20), np.ones(4)
            y = tl.einsum("3*i+k,k->i", x, w)
        """,
        hints=(
            "The windows start at 0, 3, 6, and so on. Each is 4 cells long.",
            "Find the last start whose window still ends inside `x`, and count the starts.",
        ),
        mistakes={
            17: "That is the count with a stride of 1. Here each window starts 3 further on."
        },
        why="(20 - 4) // 3 + 1 windows fit, and the last cell of `x` is never read.",
    ),
    WriteSpec(
        "max-pool",
        "Cut `x` into pairs of neighbours, and keep the larger of each pair. Its length is even. "
        "Settings such as `n=2` and `reduce=min` go after the spec.",
        "(i p) -> i p=2 reduce=max",
        names="x -> y",
        level="medium",
        hints=(
            "A group such as `(a b)` reads one axis as two: which block, and where in the block.",
            "Keep the label that counts pairs. The other one goes, but not by a sum.",
        ),
        why="Pooling is a sum over a window with the sum swapped for a max.",
    ),
    FindBug(
        "stride-or-dilation",
        "This should apply the filter `w` to neighbouring cells of `x`, and move it on by two "
        "cells each time.",
        "2*i+k,k->i",
        bug="i+2*k,k->i",
        names="x w -> y",
        level="medium",
        hints=(
            "Which cells of `x` does `y[0]` read? Which should it?",
            "One label moves the whole window, and the other moves inside it.",
        ),
        why="On the result's label the 2 is a stride. On the filter's label it is a dilation.",
    ),
    WriteSpec(
        "conv-channels",
        "Write a whole convolution layer, with stride 1 and no padding. `X` is (batch, height, "
        "width, channels in), `W` is (filter height, filter width, channels in, channels out), and "
        "the result is (batch, height, width, channels out).",
        "b y+r x+s c, r s c o -> b y x o",
        names="X W -> Y",
        level="hard",
        hints=(
            "Height and width each slide as in `sliding-window`, with labels of their own.",
            "Three labels are summed: two places in the filter, and the channels that come in.",
        ),
        why="It is a sliding window on two axes and a matrix product on the channels, at once.",
    ),
    PredictShape(
        "network-shape",
        "Images, stored as (batch, height, width, channels), go through a small network. What is "
        "the shape of `y`?",
        code="""
            x = tl.placeholder((10, 32, 32, 3))
            x = tl.ops.conv2d(x, tl.placeholder((5, 5, 3, 8)), padding="valid")
            x = tl.ops.max_pool2d(x, 2)
            x = tl.ops.conv2d(x, tl.placeholder((3, 3, 8, 16)), stride=2, padding="same")
            y = x.reshape(10, -1)
        """,
        level="hard",
        hints=(
            'With "valid", a filter of size k takes k - 1 off an axis. This pooling halves it.',
            'With "same", a stride of 2 halves an axis, rounding up. Then three axes merge.',
        ),
        mistakes={
            (10, 7, 7, 16): "That is `x` before the last line, which flattens each image.",
            (10, 576): 'The second convolution is "same", so it is padded and loses no border.',
            (10, 1024): 'The first convolution is "valid", so it loses a border.',
        },
        why="The side goes 32, 28, 14, 7, and 7 × 7 × 16 channels make 784 numbers an image.",
    ),
)
