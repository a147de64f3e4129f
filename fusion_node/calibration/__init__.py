"""Sensor models learned from readings whose true distance is known.

`fit.calibrate` is the entry. It learns what all groups share (`timing`, `span`), then one factory per group
(`mixture`, `factory`). `check` scores the result on held-out rows, and `advice` says what to record next.
"""

from fusion_node.calibration.fit import calibrate
from fusion_node.calibration.rows import Log

__all__ = ["Log", "calibrate"]
