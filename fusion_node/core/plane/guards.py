"""Which motions each sensor guards, worked out once for every knot of the fan."""

import math

import numpy as np
from numpy.typing import NDArray

from fusion_node.core.plane import parameters as p
from fusion_node.core.plane import sweep
from fusion_node.core.plane.mount import Mount
from fusion_node.core.plane.points import COLUMNS, KIND, SOLID, Floats, X, Y

Mask = NDArray[np.bool_]

GUARDED_M = 0.6  # a sensor guards a motion that enters its cone this soon
AWAY = 0.2  # of the speed: a cliff or a contact allows only a motion that leaves it at least this directly


def by_cone(mount: Mount, outline: sweep.Outline, figures: Floats, commands: Floats) -> Mask:
    spots = mount.points(np.arange(0.05, GUARDED_M + 2 * outline.outer_m, 0.05).tolist()).ravel()
    spots = spots[[sweep.gap(at.real, at.imag, outline.corners)[0] > outline.round_m + p.SIDE_M for at in spots]]
    table, results = np.zeros((len(spots), len(COLUMNS))), np.empty((len(commands), len(sweep.RESULTS)))
    table[:, X], table[:, Y], table[:, KIND] = spots.real, spots.imag, SOLID
    sweep.sweep(table, 0.0, 0.0, 0.0, outline.corners, figures, commands, results)
    return results[:, sweep.SOLID_M] < GUARDED_M


def by_switch(mount: Mount, commands: Floats) -> Mask:
    speed, turn = commands.T
    outwards = (speed - turn * mount.y_m) * math.cos(mount.yaw_rad) + turn * mount.x_m * math.sin(mount.yaw_rad)
    return np.asarray(outwards > 1e-6 - AWAY * np.abs(speed))
