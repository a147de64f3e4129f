"""Belief functions. Names load on first use, so that the node's detectors never pay for numpy or scipy."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fusion_node.belief.batch import YesNoArray as YesNoArray
    from fusion_node.belief.classifier import Classifier as Classifier
    from fusion_node.belief.conflict import TotalConflictError as TotalConflictError
    from fusion_node.belief.learning.detector import LearnedDetector as LearnedDetector
    from fusion_node.belief.learning.model import LearnedModel as LearnedModel
    from fusion_node.belief.learning.model import load_model as load_model
    from fusion_node.belief.learning.network import Network as Network
    from fusion_node.belief.learning.network import learn as learn
    from fusion_node.belief.learning.read import load_table as load_table
    from fusion_node.belief.learning.reasoner import DirectionError as DirectionError
    from fusion_node.belief.learning.reasoner import Reasoner as Reasoner
    from fusion_node.belief.learning.table import NoRowsError as NoRowsError
    from fusion_node.belief.learning.table import Table as Table
    from fusion_node.belief.mass import Combined as Combined
    from fusion_node.belief.mass import Mass as Mass
    from fusion_node.belief.yesno import YesNo as YesNo

_NAMES = {
    "batch": ["YesNoArray"],
    "classifier": ["Classifier"],
    "yesno": ["YesNo"],
    "conflict": ["TotalConflictError"],
    "mass": ["Combined", "Mass"],
    "learning.detector": ["LearnedDetector"],
    "learning.model": ["LearnedModel", "load_model"],
    "learning.network": ["Network", "learn"],
    "learning.read": ["load_table"],
    "learning.reasoner": ["DirectionError", "Reasoner"],
    "learning.table": ["NoRowsError", "Table"],
}
_HOMES = {name: home for home, names in _NAMES.items() for name in names}

if not TYPE_CHECKING:
    __all__ = sorted(_HOMES)

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
