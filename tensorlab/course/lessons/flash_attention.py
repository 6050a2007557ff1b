"""Lesson 13: why FlashAttention is fast."""

from tensorlab.course.kinds.predict_value import PredictValue
from tensorlab.course.kinds.write_spec import FindBug, WriteGradient, WriteSpec

EXERCISES = (
    PredictValue(
        "unfused-bytes",
        "There are 1,000 queries and 1,000 keys, in float32. One kernel writes the scores `S`. The "
        "next reads them once, and writes the weights `P`. The last reads `P`. How many bytes of "
        "`S` and `P` go to memory or come from it?",
        4 * 1000 * 1000 * 4,
        unit="bytes",
        hints=(
            "A float32 has 4 bytes. How large is `S`?",
            "Count each time that one of the two is written, and each time that one is read.",
        ),
        mistakes={2 * 1000 * 1000 * 4: "Each of the two is both written and read."},
        why="A fused kernel moves none of those bytes, and does the same arithmetic.",
    ),
    PredictValue(
        "tile-rows",
        "A tile has room for 10,000 scores, and holds whole rows of them. With 2,500 keys, how "
        "many times is all of `K` read, to serve 3,000 queries?",
        3000 // (10_000 // 2500),
        hints=(
            "How many queries fit in one tile?",
            "Each tile reads every key once.",
        ),
        mistakes={
            4: "That is how many queries are in a tile. How many tiles are there?",
            30: "That is with tiles of 100 × 100. These hold whole rows, of 2,500 scores.",
        },
        why="A running softmax can use the same room as 100 × 100, and reads `K` only 30 times.",
    ),
    WriteSpec(
        "join-totals",
        "A row of scores is cut into tiles. For each tile, `m` has its largest score, and `l` its "
        "total of `exp(score - m)`. Find the whole row's total of `exp(score - largest)`.",
        """
        top = max[t](m[t])
        total = l[t] * exp(m[t] - top)
        """,
        shapes={"m": (3,), "l": (3,)},
        positive=["l"],
        level="medium",
        hints=(
            "First find the largest score of all. A line with no labels on its left is one number.",
            "Each tile's terms have the wrong shift. One factor corrects them all.",
        ),
        mistakes={
            "total = sum[t](l[t])": "Each tile's total was taken with its own shift.",
            "total = l[t] * exp(max[j](m[j]) - m[t])": "A tile with low scores should count for "
            "less, and not for more.",
            "total = l[t] * exp(m[t])": "That is the total of `exp(score)`, which can overflow. "
            "Shift it by the largest score of all.",
        },
        why="Tiles can be joined in any order, so different processors can take different ones.",
    ),
    WriteSpec(
        "join-results",
        "Each tile of keys has been attended to alone. `O` is (tile, feature), and holds their "
        "results. `L` has the `logsumexp` of each tile's scores. Find the result over all keys.",
        "y[e] = softmax[t](L[t]) * O[t,e]",
        shapes={"L": (3,), "O": (3, 2)},
        level="medium",
        hints=(
            "`exp(L[t])` is the total of `exp(score)` in tile `t`.",
            "Each tile's result counts in proportion to that total.",
        ),
        mistakes={
            "y[e] = mean[t](O[t,e])": "A tile with higher scores deserves more weight.",
            "y[e] = exp(L[t]) * O[t,e]": "The tiles' weights must add up to 1.",
            "y[e] = L[t] * O[t,e] / sum[j](L[j])": "`L` is the logarithm of a tile's total.",
        },
        why="Attention over tiles is attention again, with `L` for scores and `O` for values.",
    ),
    FindBug(
        "stale-sum",
        "One step of a running softmax, for one query. `m`, `l` and `acc` are its largest score, "
        "total and weighted sum so far. The last tile has scores `S` and values `V`. The result is "
        "right only if that tile has no new largest score.",
        """
        top = maximum(m, max[k](S[k]))
        E[k] = exp(S[k] - top)
        total = l * exp(m - top) + sum[k](E[k])
        y = (acc * exp(m - top) + sum[k](E[k] * V[k])) / total
        """,
        bug="""
        top = maximum(m, max[k](S[k]))
        E[k] = exp(S[k] - top)
        total = l * exp(m - top) + sum[k](E[k])
        y = (acc + sum[k](E[k] * V[k])) / total
        """,
        shapes={"m": (), "S": (3,), "l": (), "acc": (), "V": (3,)},
        positive=["l"],
        level="hard",
        hints=(
            "Which of the old numbers were made with the old shift?",
            "`l` is corrected for the new shift. Is everything else?",
        ),
        why="The total and the weighted sum have the same terms, so they need the same correction.",
    ),
    WriteGradient(
        "grad-scores",
        "FlashAttention keeps `L` and `O` for its backward pass, and makes each tile of `P` again. "
        "Given `dO`, find `dS`. Can you do it with no sum over `k`, which would need a whole row?",
        """
        L[q] = logsumexp[k](S[q,k])
        P[q,k] = exp(S[q,k] - L[q])
        O[q,e] = P[q,k] * V[k,e]
        """,
        of="S",
        worked="""
        dP[q,k] = dO[q,e] * V[k,e]
        average[q] = dO[q,e] * O[q,e]
        dS[q,k] = P[q,k] * (dP[q,k] - average[q])
        """,
        shapes={"S": (2, 3), "V": (3, 2)},
        level="hard",
        hints=(
            "As in lesson 7, `dS` is `P` times how far `dP` is above its weighted average.",
            "Write that average out with `dO` and `V`. Two of its factors make `O`.",
        ),
        mistakes={
            "dS[q,k] = P[q,k] * dO[q,e] * V[k,e]": "That treats `L` as fixed, but `S` made it too.",
            "dS[q,k] = P[q,k] * (1 - P[q,k]) * dO[q,e] * V[k,e]": "A score changes every weight "
            "in its row, and not only its own.",
        },
        why="The average needs only `dO` and `O`, so each tile of `dS` can be made on its own.",
    ),
)
