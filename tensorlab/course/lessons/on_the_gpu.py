"""Lesson 9: on the GPU."""

from tensorlab.course.kinds.predict_value import Choose, PredictValue

EXERCISES = (
    PredictValue(
        "count-blocks",
        "A kernel gives each cell of a 100 × 30 result its own thread, and a block has 256 "
        "threads. How many blocks must be launched?",
        -(-100 * 30 // 256),
        unit="blocks",
        hints=("How many threads are needed?", "Only whole blocks can be launched."),
        mistakes={100 * 30 // 256: "That rounds down, and leaves the last cells with no thread."},
        why="The last block has 72 threads to spare, which is why a kernel checks its bounds.",
    ),
    PredictValue(
        "thread-cell",
        "Blocks have 128 threads, and `C` has 50 columns. Which cell does thread 10 of block 3 "
        "compute? Give `[i, k]`.",
        divmod(3 * 128 + 10, 50),
        code="""
            n = cuda.blockIdx.x * cuda.blockDim.x + cuda.threadIdx.x
            i, k = n // 50, n % 50
        """,
        hints=(
            "`blockDim.x` is the number of threads in a block. Find `n` first.",
            "How many whole rows of 50 come before cell number `n`, and what is left over?",
        ),
        mistakes={divmod(2 * 128 + 10, 50): "Blocks count from 0, so three come before block 3."},
        why="The thread's number is 394, and the loops over `i` and `k` have become arithmetic.",
    ),
    Choose(
        "neighbours",
        "Each thread computes one cell of `C`, and loops over `j`. All the tensors are stored row "
        "by row. In which label should the neighbouring threads of a warp differ?",
        ["b", "i", "k"],
        "i",
        code="C[b, k, i] += A[b, j, i] * B[k, j]",
        level="medium",
        hints=(
            "The 32 threads of a warp read at the same moment, and want neighbouring addresses.",
            "Which label has a stride of 1, or 0, in all three tensors?",
        ),
        mistakes={
            "b": "Then neighbours would be a whole matrix apart in both `A` and `C`.",
            "k": "Then neighbours would be a whole row apart in both `B` and `C`.",
        },
        why="Neighbours then touch adjacent cells of `A` and `C`, and share one cell of `B`.",
    ),
    PredictValue(
        "transactions",
        "Thread `t` of a warp of 32 reads `x[3 * t]`. `x` is float32 and starts where a 32-byte "
        "sector does. How many sectors does the warp touch?",
        len({3 * t * 4 // 32 for t in range(32)}),
        unit="sectors",
        level="medium",
        hints=(
            "A sector holds 8 cells. Which cell does the last thread read?",
            "Is any sector before that one skipped?",
        ),
        mistakes={
            4: "That would be so for `x[t]`. These reads are spread three times as wide.",
            32: "Threads whose cells lie in one sector share it.",
        },
        why="Three times the traffic of `x[t]`, as two thirds of each sector are thrown away.",
    ),
    PredictValue(
        "shared-loads",
        "A block of 16 × 16 threads computes a 16 × 16 tile of `A @ B`, and the summed axis has "
        "size 512. Each cell of `A` and `B` that the block needs is copied to shared memory once. "
        "How many loads from global memory does each thread make?",
        2 * 16 * 512 // 16**2,
        unit="loads",
        level="hard",
        hints=(
            "The block needs 16 rows of `A` and 16 columns of `B`.",
            "The threads share that copying equally.",
        ),
        mistakes={
            2 * 512: "That is the count without shared memory, when each thread loads its own.",
            2 * 16 * 512: "That is for the whole block.",
            512 // 16: "That is for one of the two matrices.",
        },
        why="Without shared memory it would be 1,024: each loaded cell now serves 16 threads.",
    ),
    PredictValue(
        "bank-conflict",
        "Shared memory has 32 banks, and its cell `n` lies in bank `n % 32`. `tile` has shape "
        "(32, 24), and thread `t` of a warp of 32 reads `tile[t, 0]`. How many threads read from "
        "bank 0?",
        sum(24 * t % 32 == 0 for t in range(32)),
        unit="threads",
        level="hard",
        hints=(
            "`tile[t, 0]` is cell `24 * t`. List the banks of the first five threads.",
            "After how many threads does the pattern repeat?",
        ),
        mistakes={
            32: "That would be so if a row had 32 cells.",
            4: "That is how many banks are used. The 32 threads are shared among them.",
        },
        why="Only 4 banks are used, so the read takes 8 turns. Rows of 25 cells would use all 32.",
    ),
)
