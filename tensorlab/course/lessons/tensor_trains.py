"""Lesson 10: tensor trains in fixed point."""

from tensorlab.course.kinds.predict_value import PredictValue
from tensorlab.course.kinds.write_spec import WriteSpec

EXERCISES = (
    PredictValue(
        "fixed-step",
        "A format has 8 bits, 4 of them after the point. Which integer is stored for 2.3, if it is "
        "rounded to the nearest?",
        round(2.3 * 2**4),
        hints=(
            "The stored integer counts steps. How large is one step?",
            "Divide the value by the step, and round.",
        ),
        mistakes={
            int(2.3 * 2**4): "That cuts the fraction off. The next integer is nearer.",
            round(2.3 * 2**4) / 2**4: "That is the value that it stands for. Give the integer.",
        },
        why="2.3 is 36.8 sixteenths. 37 of them stand for 2.3125.",
    ),
    PredictValue(
        "fixed-product",
        "A weight has 6 bits after the point, and an input has 10. Their stored integers are "
        "multiplied. How many low bits must the product drop, to have 9 after the point?",
        6 + 10 - 9,
        unit="bits",
        hints=(
            "The weight counts steps of 2⁻⁶, and the input of 2⁻¹⁰. What does the product count?",
            "Each bit that is dropped doubles the step.",
        ),
        mistakes={
            6 + 10: "That is how many the product has after its point. Some of them are to stay.",
            10 - 9: "The steps multiply, so the product has more such bits than either factor.",
        },
        why="Bits after the point add up in a product, here to 16.",
    ),
    PredictValue(
        "fixed-overflow",
        "A format has 8 bits, with the sign, and 4 of them are after the point. It wraps when it "
        "overflows. What value does 6.5 + 3.25 come to?",
        (6.5 + 3.25 + 8) % 16 - 8,
        level="medium",
        hints=(
            "The stored integers run from -128 to 127. What values are those?",
            "One step past the largest value comes the smallest.",
        ),
        mistakes={
            9.75: "That is the true sum, but the format cannot hold it.",
            127 / 16: "That is what saturation gives. This format wraps.",
            -100: "That is the stored integer. What value does it stand for?",
            1.75: "The format has a sign, so it wraps to its most negative value and not to 0.",
        },
        why="The values run from -8 to just under 8, so the sum comes out 16 too small.",
    ),
    PredictValue(
        "train-size",
        "A tensor of shape (10, 10, 10, 10) is stored as a train of four cores, with rank 3 "
        "between each core and the next. How many numbers do the cores hold?",
        2 * 10 * 3 + 2 * 3 * 10 * 3,
        unit="numbers",
        level="medium",
        hints=(
            "A core has shape (rank on its left, size of its axis, rank on its right).",
            "The rank beyond each end of the train is 1.",
        ),
        mistakes={
            4 * 3 * 10 * 3: "The first and last cores have a neighbour on one side only.",
            4 * 3 * 10: "A core in the middle has a rank on each side.",
            10**4: "That is the full tensor.",
        },
        why="30 + 90 + 90 + 30, against 10,000. Each further axis adds 90, and does not multiply.",
    ),
    WriteSpec(
        "train-full",
        "Rebuild a tensor with three axes from its train. `A` is (axis 0, rank), `B` is (rank, "
        "axis 1, rank) and `C` is (rank, axis 2).",
        "ia,ajb,bk->ijk",
        names="A B C -> T",
        level="medium",
        hints=(
            "Each link between two neighbouring cores is one summed label.",
            "There are two links, and they are different loops.",
        ),
        why="Each cell of `T` is a row times a matrix times a column.",
    ),
    WriteSpec(
        "train-dot",
        "The dot product of two trains is taken one pair of cores at a time. `E` is the result so "
        "far, as (rank of the first train, rank of the second). `G` and `H` are their next cores, "
        "each (left rank, axis, right rank). Give the next `E`.",
        "ab,aic,bid->cd",
        names="E G H -> F",
        level="hard",
        hints=(
            "`E` joins the left rank of `G` to the left rank of `H`.",
            "A dot product sums over the axis that the two tensors share. What is left open?",
        ),
        why="`E` never grows beyond rank × rank, so neither full tensor is ever built.",
    ),
)
