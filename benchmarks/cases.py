"""Einsums to time: the built-in suites, and files of them."""

import json
import math
import random
from dataclasses import dataclass, replace
from pathlib import Path


@dataclass(frozen=True)
class Case:
    spec: str
    sizes: dict[str, int]
    group: str = ""

    @property
    def terms(self) -> list[str]:
        """The operands' labels, then the result's."""
        return self.spec.replace("->", ",").split(",")

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        return [tuple(self.sizes[label] for label in term) for term in self.terms]

    @property
    def cells(self) -> list[int]:
        return [math.prod(shape) for shape in self.shapes]

    def grown(self, cells: int) -> "Case":
        """The case with its largest tensors grown to this size. Multiples of 4 and 8 stay so."""
        pairs = zip(self.terms, self.cells, strict=True)
        labels = sorted({x for term, size in pairs if 2 * size > max(self.cells) for x in term})
        case = self
        while max(case.cells) < cells:
            label = min(labels, key=lambda x: case.sizes[x] / self.sizes[x])
            step = math.gcd(self.sizes[label], 8)
            case = replace(case, sizes=case.sizes | {label: case.sizes[label] + step})
        return case


def from_file(path: Path) -> list[Case]:
    """A JSON list of {"spec": "ij,jk->ik", "sizes": {"i": 2, ...}}."""
    entries = json.loads(path.read_text(encoding="utf-8"))
    return [Case(entry["spec"], entry["sizes"], path.stem) for entry in entries]


def _case(group: str, spec: str, *sizes: int) -> Case:
    labels = dict.fromkeys(filter(str.isalpha, spec))
    return Case(spec, dict(zip(labels, sizes, strict=True)), group)


def random_contractions(number: int, cells: int, seed: int) -> list[Case]:
    """Two operands with one to three row, column and depth labels each, in random orders."""
    rng, cases = random.Random(seed), []
    while len(cases) < number:
        rows, columns, depth = (labels[: rng.randint(1, 3)] for labels in ("abc", "pqr", "xyz"))
        terms = [rows + depth, columns + depth, rows + columns]
        left, right, result = ("".join(rng.sample(term, len(term))) for term in terms)
        sizes = {x: rng.choice((6, 12, 16, 20, 27, 32, 50, 64)) for x in rows + columns + depth}
        case = Case(f"{left},{right}->{result}", sizes, "random").grown(cells)
        if max(case.cells) < 2 * cells and math.prod(case.sizes.values()) < 4e11:
            cases.append(case)
    return cases


GPU_SUITE = [
    _case("product", "ij,jk->ik", 4096, 4096, 4096),
    _case("product", "ij,kj->ik", 8192, 4096, 8192),
    _case("product", "ji,jk->ik", 5001, 4999, 5003),
    _case("product", "ij,jk->ik", 256, 262_144, 256),
    _case("product", "bqhd,bkhd->bhqk", 8, 1024, 16, 64, 1024),
    _case("product", "bhqk,bkhd->bqhd", 8, 16, 1024, 1024, 64),
    _case("transpose", "ij->ji", 8192, 8192),
    _case("transpose", "ij->ji", 10_007, 7919),
    _case("transpose", "ijk->kji", 400, 400, 400),
    _case("transpose", "ijk->jik", 4000, 4000, 4),
    _case("transpose", "bshd->bhsd", 32, 2048, 16, 64),
    _case("transpose", "nchw->nhwc", 256, 3, 320, 320),
    _case("transpose", "ijkl->lkji", 90, 90, 90, 90),
    _case("transpose", "abcdef->fbdace", 20, 24, 16, 20, 18, 22),
    _case("reduction", "i->", 100_000_000),
    _case("reduction", "ij->i", 8192, 8191),
    _case("reduction", "ij->j", 8191, 8192),
    _case("reduction", "ij->i", 2_000_000, 32),
    _case("reduction", "ij->j", 20_000_000, 3),
    _case("reduction", "ijk->j", 400, 400, 400),
    _case("reduction", "ijk->ik", 400, 400, 400),
    _case("reduction", "ij,ij->i", 65_536, 768),
    _case("reduction", "ij,j->i", 10_000, 10_000),
    _case("reduction", "ij,ji->", 7000, 7000),
    _case("tiny batch", "bij,bjk->bik", 4_000_000, 3, 3, 3),
    _case("tiny batch", "bij,bj->bi", 4_000_000, 4, 4),
    _case("tiny batch", "bij,bjk->bik", 500_000, 8, 8, 8),
    _case("tiny batch", "bij,bjk->bik", 150_000, 16, 16, 16),
    _case("tiny batch", "bi,bj->bij", 65_536, 32, 32),
]
