"""Lesson 6: convolution, pooling and shapes through a network."""

from tensorlab.course.kinds.predict_layout import PredictShape
from tensorlab.course.kinds.write_spec import FindBug, WriteSpec

EXERCISES = (
    WriteSpec(
        "sliding-window",
        "`X` is (time, sensor): each column holds one sensor's readings. Slide the kernel `k` down "
        "each column by itself, one cell at a time and never past its ends.",
        "t+u s, u -> t s",
        names="X k -> Y",
        hints=(
            "Use one label for where the window starts, and one for the place inside it.",
            "Only the first axis of `X` is a sum of labels. The other is just kept.",
        ),
        why="One axis slides and the other rides along, so every sensor gets the same kernel.",
    ),
    PredictShape(
        "conv-shape",
        "What is the shape of `y`?",
        code="""
            x, k = np.ones(20), np.ones(4)
            y = tl.einsum("3*t+u,u->t", x, k)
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
        "This should apply the kernel `k` to every third cell of `x`, and move it on by two cells "
        "each time.",
        "2*t+3*u,u->t",
        bug="3*t+2*u,u->t",
        names="x k -> y",
        level="medium",
        hints=(
            "Which cells of `x` does `y[0]` read? Which should it?",
            "One label moves the whole window, and the other moves inside it.",
        ),
        why="A number on the result's label is a stride. On the kernel's label it is a dilation.",
    ),
    WriteSpec(
        "conv-channels",
        "Write a whole convolution layer as PyTorch stores it, with stride 1 and no padding. `X` "
        "is (batch, channels in, height, width), `K` is (channels out, channels in, kernel height, "
        "kernel width), and the result is (batch, channels out, height, width).",
        "b c h+u w+v, o c u v -> b o h w",
        names="X K -> Y",
        level="hard",
        hints=(
            "Height and width each slide as in `sliding-window`, with labels of their own.",
            "Three labels are summed: two places in the kernel, and the channels that come in.",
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
            'With "valid", a kernel of size m takes m - 1 off an axis. This pooling halves it.',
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
