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

    def varied(self, seed: int) -> "Case":
        """The case with every tensor's axes shuffled, and sizes up to a fifth away."""
        rng = random.Random(f"{seed} {self.spec}")
        *operands, result = ("".join(rng.sample(term, len(term))) for term in self.terms)
        sizes = {label: round(size * rng.uniform(0.8, 1.2)) for label, size in self.sizes.items()}
        return replace(self, spec=f"{','.join(operands)}->{result}", sizes=sizes)

    def gradient(self) -> "Case":
        """The einsum for the first operand's gradient; itself, if the peers cannot write that."""
        first, *others, result = self.terms
        if not set(first) <= set("".join(others) + result):
            return self
        return replace(self, spec=f"{','.join([result, *others])}->{first}")

    def __str__(self) -> str:
        return f"{self.spec} {'x'.join(map(str, self.sizes.values()))}"


def from_file(path: Path) -> list[Case]:
    """A JSON list of {"spec": "ij,jk->ik", "sizes": {"i": 2, ...}}."""
    entries = json.loads(path.read_text(encoding="utf-8"))
    return [Case(entry["spec"], entry["sizes"], path.stem) for entry in entries]


def _case(group: str, spec: str, *sizes: int) -> Case:
    labels = dict.fromkeys(filter(str.isalpha, spec))
    return Case(spec, dict(zip(labels, sizes, strict=True)), group)


def random_contractions(number: int, cells: int, seed: int, most_terms: float = 4e11) -> list[Case]:
    """Two operands with one to three row, column and depth labels each, in random orders."""
    rng, cases = random.Random(seed), []
    while len(cases) < number:
        rows, columns, depth = (labels[: rng.randint(1, 3)] for labels in ("abc", "pqr", "xyz"))
        terms = [rows + depth, columns + depth, rows + columns]
        left, right, result = ("".join(rng.sample(term, len(term))) for term in terms)
        sizes = {x: rng.choice((6, 12, 16, 20, 27, 32, 50, 64)) for x in rows + columns + depth}
        case = Case(f"{left},{right}->{result}", sizes, "random").grown(cells)
        if max(case.cells) < 2 * cells and math.prod(case.sizes.values()) < most_terms:
            cases.append(case)
    return cases


CPU_SUITE = [
    _case("everyday", "ij,jk->ik", 1000, 700, 900),
    _case("everyday", "ij,j->i", 3000, 1500),
    _case("everyday", "btd,df->btf", 16, 100, 256, 512),
    _case("everyday", "bthd,bshd->bhts", 4, 200, 6, 48, 200),
    _case("everyday", "bhts,bshd->bthd", 4, 6, 200, 200, 48),
    _case("everyday", "bthd,hdm->btm", 8, 120, 6, 48, 288),
    _case("everyday", "nij,njk->nik", 50_000, 4, 4, 4),
    _case("everyday", "nij,nkj->nik", 8000, 12, 12, 12),
    _case("everyday", "nij,nj->ni", 300_000, 3, 3),
    _case("everyday", "nd,nd->n", 20_000, 96),
    _case("everyday", "nd,ne->de", 60_000, 24, 24),
    _case("everyday", "nd,de,ne->n", 30_000, 20, 20),
    _case("everyday", "ni,nj->nij", 6000, 20, 28),
    _case("everyday", "nchw,c->nchw", 16, 48, 56, 56),
    _case("everyday", "nchw->c", 16, 48, 56, 56),
    _case("everyday", "nchw->nhwc", 16, 48, 56, 56),
    _case("everyday", "ij->ji", 1800, 1900),
    _case("everyday", "ijk,ia,jb,kc->abc", 100, 110, 120, 30, 30, 30),
]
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
