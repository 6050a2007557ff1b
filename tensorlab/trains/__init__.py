"""`tl.tt`: a matrix as a train of small cores. See docs/fixed.md."""

from tensorlab.api.graph import EXPLAINERS
from tensorlab.trains.comparison import LayerExplanation
from tensorlab.trains.cores import decompose, rebuild
from tensorlab.trains.linear import Linear
from tensorlab.trains.scaling import Precision

__all__ = ["Linear", "Precision", "decompose", "rebuild"]

EXPLAINERS[Linear] = LayerExplanation
