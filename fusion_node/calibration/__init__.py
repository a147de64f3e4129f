"""Sensor models learned from readings, with or without their true distances.

`fit.calibrate` is the entry. A log with no truth gets one from `path`, and perhaps a lag from `odometry`.
It then learns what all groups share (`timing`, `span`), and one factory per group (`mixture`, `factory`).
`check` scores the result on held-out rows, and `advice` says what to record next.
"""

from fusion_node.calibration.fit import calibrate
from fusion_node.calibration.rows import Log

__all__ = ["Log", "calibrate"]
