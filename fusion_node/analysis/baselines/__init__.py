"""What users would pick instead of the node, each at its best.

These are reimplementations from each project's description, not the projects' own code.
"""

from fusion_node.analysis.baselines.averaged import averaged
from fusion_node.analysis.baselines.course import Course
from fusion_node.analysis.baselines.rules import AS_SHIPPED, BASELINES, Baseline, Setting
from fusion_node.analysis.baselines.tuning import Result, Sweep, score, sweep, tune

__all__ = [
    "AS_SHIPPED",
    "BASELINES",
    "Baseline",
    "Course",
    "Result",
    "Setting",
    "Sweep",
    "averaged",
    "score",
    "sweep",
    "tune",
]
