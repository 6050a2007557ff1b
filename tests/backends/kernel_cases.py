"""One case or more for every family of CUDA kernel, with sizes that leave tiles ragged."""

from dataclasses import dataclass, field, replace

import numpy as np

import tensorlab as tl
from tensorlab.codegen.cuda.geometry import Tile
from tensorlab.codegen.cuda.kernels import kernels
from tensorlab.ir.dtypes import bfloat16
from tensorlab.runtime.cuda.preparing import prepared
from tests.oracle import values

SMALL = Tile(threads=(4, 8), each=(4, 4), depth=8)


@dataclass
class Case:
    families: str  # of its kernels, in order
    spec: str
    sizes: dict
    rung: object = "tuned"
    options: dict = field(default_factory=dict)

    def explain(self, dtype="float32"):
        shapes = [x.shape for x in tl.explain(self.spec, sizes=self.sizes).operands]
        rng = np.random.default_rng(len(self.spec))
        arrays = [values(rng, shape, dtype.replace("bfloat", "float")) for shape in shapes]
        arrays = [x.astype(bfloat16()) for x in arrays] if dtype == "bfloat16" else arrays
        return tl.explain(self.spec, *arrays, sizes=self.sizes, **self.options)

    def kernels(self, dtype="float32"):
        return kernels(prepared(replace(self.explain(dtype).operation.job, rung=self.rung)))

    def __str__(self):
        rung = self.rung if isinstance(self.rung, str) else "x".join(map(str, self.rung.each))
        return f"{self.families}-{self.spec}-{rung}".replace(" ", "")


PRODUCT = {"i": 19, "j": 21, "k": 18}
CASES = [
    Case("Cells", "ij,jk->ik", PRODUCT, "cell"),
    Case("Cells", "ij,jk->ik", PRODUCT, "coalesced"),
    Case("Contraction", "ij,jk->ik", {"i": 17, "j": 18, "k": 5}, "shared"),
    Case("Contraction", "ij,jk->ik", PRODUCT, "registers"),
    Case("Contraction", "ij,jk->ik", PRODUCT),
    Case("Contraction", "ij,jk->ik", {"i": 20, "j": 20, "k": 36}, SMALL),
    Case("Contraction", "adb,cd->cba", {"a": 16, "b": 4, "c": 5, "d": 12}, SMALL),
    Case("Contraction", "adb,cd->cba", {"a": 13, "b": 5, "c": 7, "d": 9}, SMALL),
    Case("Contraction", "dac,bcd->ba", {"a": 9, "b": 6, "c": 8, "d": 12}, SMALL),
    Case("Contraction", "bqhd,bkhd->bhqk", {"b": 2, "q": 5, "h": 2, "d": 8, "k": 12}, SMALL),
    Case("Contraction", "ij,kj->ik", {"i": 26, "j": 4, "k": 9}, Tile((2, 16), (12, 1), 4)),
    Case("Contraction", "(o+k) c, k c f -> o f", {"o": 21, "k": 3, "c": 4, "f": 8}, SMALL),
    Case("Contraction Cells", "ij,jk->ik", {"i": 3, "j": 131, "k": 4}, replace(SMALL, parts=3)),
    Case("Cells", "bij,bjk->bik", {"b": 37, "i": 3, "j": 3, "k": 3}),
    Case("Cells", "i,k->2*i+k", {"i": 41, "k": 5}),
    Case("Cells", "2*o=+k; k => o", {"o": 41, "k": 5}),
    Case("Cells", "i->ii", {"i": 7}),
    Case("Reduction", "ij->i", {"i": 11, "j": 131}),
    Case("Reduction", "ij->i", {"i": 11, "j": 131}, options={"reduce": "max"}),
    Case("Reduction", "ij->j", {"i": 19, "j": 37}),
    Case("Reduction", "ij,ji->", {"i": 27, "j": 37}),
    Case("Reduction", "i,k->i+k", {"i": 18, "k": 17}),
    Case("Reduction Cells", "i,i->", {"i": 16_411}),
    Case("Transpose", "ij->ji", {"i": 53, "j": 21}),
    Case("Transpose", "ijk->jik", {"i": 13, "j": 11, "k": 3}),
    Case("Transpose", "ijk,j->kji", {"i": 7, "j": 5, "k": 9}),
]
