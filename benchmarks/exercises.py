"""How long it takes to check an answer and draw its card, in CPU time.

Run from the repository's root: python -m benchmarks.exercises
"""

import os
import random
import statistics
import tempfile
import time
from collections import defaultdict

from tensorlab.course import syllabus
from tensorlab.course.exercises import WriteSpec

SLIPS, PROGRAM_SLIPS = 100, 5  # for each exercise


def slipped(spec: str, draw: random.Random) -> str:
    """The spec with one or two of its letters changed to others of them."""
    chars = list(spec)
    letters = [n for n, char in enumerate(chars) if char.isalpha()]
    for place in draw.choices(letters, k=draw.randint(1, 2)):
        chars[place] = spec[draw.choice(letters)]
    return "".join(chars)


def main() -> None:
    draw, times = random.Random(0), defaultdict(list)
    for exercise in syllabus.everything():
        answers = [exercise.solution]
        if isinstance(exercise, WriteSpec):
            slips = PROGRAM_SLIPS if exercise.has_program else SLIPS
            answers += [slipped(exercise.solution, draw) for _ in range(slips)]
        for answer in dict.fromkeys(answers):
            started = time.process_time()
            feedback = exercise.check(answer)
            feedback._repr_html_()
            times[feedback.right].append(1e3 * (time.process_time() - started))
    print("| Answers | How many | Median ms | Slowest ms |\n|---|--:|--:|--:|")
    for name, taken in (("Right", times[True]), ("Wrong", times[False])):
        print(f"| {name} | {len(taken)} | {statistics.median(taken):.0f} | {max(taken):.0f} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ["TENSORLAB_PROGRESS"] = f"{folder}/progress.json"
        main()
