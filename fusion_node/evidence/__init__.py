"""Evidence with uncertain likelihoods, after Halpern and Pucella's paper of that name."""

from fusion_node.evidence.formulas import posterior_formula, weight_formula
from fusion_node.evidence.refinement import Refinement, coarsen, extension_bounds, refine, refines
from fusion_node.evidence.rows import Combination, TooManyError
from fusion_node.evidence.space import EvidenceSpace, GeneralizedSpace, combine
from fusion_node.evidence.spacefile import load_space
from fusion_node.evidence.stream import Step, Stream, UndefinedError
from fusion_node.support.chances import Interval

__all__ = [
    "Combination",
    "EvidenceSpace",
    "GeneralizedSpace",
    "Interval",
    "Refinement",
    "Step",
    "Stream",
    "TooManyError",
    "UndefinedError",
    "coarsen",
    "combine",
    "extension_bounds",
    "load_space",
    "posterior_formula",
    "refine",
    "refines",
    "weight_formula",
]
