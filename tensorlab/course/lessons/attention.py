"""Lesson 7: attention, forward and backward."""

from tensorlab.course.kinds.predict_layout import PredictShape
from tensorlab.course.kinds.write_spec import FindBug, WriteGradient, WriteSpec

EXERCISES = (
    WriteSpec(
        "scores",
        "`Q` is (batch, query, head, feature) and `K` is (batch, key, head, feature). Within each "
        "example and head, take the dot product of every query with every key. The result is "
        "(batch, head, query, key).",
        "bqhd,bkhd->bhqk",
        names="Q K -> S",
        hints=(
            "Queries and keys both count tokens, but every one must meet every other.",
            "Three labels are shared. Only one of them is summed.",
        ),
        why="Batch and head ride along, and the rest is `Q @ K.T`. No axis has to be moved first.",
    ),
    PredictShape(
        "scores-shape",
        "Five tokens of a translation attend to the nine of its source, and all the heads share "
        "one set of keys. What is the shape of `y`?",
        code="""
            Q, K = np.ones((2, 4, 5, 16)), np.ones((2, 9, 16))
            y = np.einsum("bhqd,bkd->bhqk", Q, K)
        """,
        hints=(
            "Write down the size of each label.",
            "A label need not be in both operands to be in the result.",
        ),
        why="There is a score for each pair of tokens, and the features are summed away.",
    ),
    WriteSpec(
        "mix-values",
        "`P` holds attention weights as (batch, head, query, key), and `V` is (batch, key, head, "
        "feature). Give each query its weighted sum of values, as (batch, query, head, feature).",
        "bhqk,bkhd->bqhd",
        names="P V -> Z",
        level="medium",
        hints=(
            "Label each axis by its meaning, in the order that the task gives.",
            "The weights of one query add up to 1 along one axis. That is the one to sum.",
        ),
        why="This time the keys are summed and the features stay: the reverse of the scores.",
    ),
    WriteSpec(
        "split-heads",
        "`X` is (token, width). The first half of the width belongs to head 0, and the second half "
        "to head 1. Rearrange it as (head, token, feature).",
        "t (h d) -> h t d h=2",
        names="X -> Y",
        level="medium",
        hints=(
            "A group such as `(a b)` reads one axis as two.",
            "The last label of a group moves fastest. Do neighbouring columns differ in head?",
        ),
        why="The column is `h*D + d`. Nothing is summed, so the result is only a view.",
    ),
    FindBug(
        "merge-heads",
        "`Z` is (head, token, feature). This should lay each token's heads side by side: all the "
        "features of head 0, then all those of head 1, and so on. The shape comes out right.",
        "h t d -> t (h d)",
        bug="h t d -> t (d h)",
        names="Z -> Y",
        level="hard",
        hints=(
            "Find the first row of head 0 in each result.",
            "Along the merged axis, which should change at every step: the head or the feature?",
        ),
        why="The bug dealt the heads out like cards. Only values can catch that, never shapes.",
    ),
    WriteGradient(
        "grad-keys",
        "This makes the scores `S` from `Q` and `K`. Given `dS`, find `dK`.",
        "bqhd,bkd->bhqk",
        of="K",
        names="Q K -> S",
        level="hard",
        hints=(
            "`dS` has the labels of `S`, and `dK` those of `K`.",
            "Here all the heads share their keys. Two labels end up summed.",
        ),
        why="A key gathers gradient from every query of every head that looked at it.",
    ),
)
