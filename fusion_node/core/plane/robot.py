"""The parts of a pipeline that only a robot with an outline has, put together."""

import math

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from fusion_drivers.scan import MAX_POINTS
from fusion_node.core.odometry import Odometer
from fusion_node.core.plane import history, memory, oncoming, points
from fusion_node.core.plane import parameters as p
from fusion_node.core.plane.lane import Lane
from fusion_node.core.plane.limiter import Limiter, LimiterState
from fusion_node.core.plane.scanner import Scanner
from fusion_node.core.plane.surroundings import Surroundings, SurroundingsState
from fusion_node.settings import Setup
from fusion_node.support.errors import InputError


class Plane:
    def __init__(self, setup: Setup, odometer: Odometer) -> None:
        self.around = around = Surroundings(setup, odometer)
        self.limiter = Limiter(setup, around)
        self.lanes = {name: Lane(setup, name, around, self.limiter) for name in setup.settings.zones}
        self.limiter.zones += self.lanes.values()
        self._compile()
        self.scanners = {each.name: each for each in around.devices if isinstance(each, Scanner)}

    def _compile(self) -> None:
        """Call each kernel now: compiling one at its first use would take seconds, with the robot under way."""
        table, view = np.zeros((p.ARC_POINTS, len(points.COLUMNS))), (0.0, 0.0, 0.0, 0.1)
        echoes = np.zeros((p.HISTORY, len(history.COLUMNS)))
        self.around.memory.leave_behind(self.around.odometer)
        if self.around.cones:
            points.draw(table, 0, *view, 1.0, 0, points.NONE)
            points.span_m(table, 0, 0.0, 0.0)
            memory.weigh(table, 0, *view, 1.0, 0.1, 0.1, 0.1, False)
            memory.keep_ends(table, 0, *view, 0.1)
            memory.explain(table, 0, 0)
            history.fit(echoes, 0.0, *view, 1.0, 0.1, 0.1)
            oncoming.coming_m_s(echoes, 0.1)

    def start(self, time_s: float) -> None:
        for device in self.around.devices:
            device.pulse.start(time_s, device.timeout_s)
        for cone in self.around.cones:
            cone.sensor.start(time_s)

    def scan(self, name: str, time_s: float, angles_rad: ArrayLike, distances_m: ArrayLike, duration_s: float) -> None:
        try:
            angles, distances = (np.array(each, np.float32) for each in (angles_rad, distances_m))
        except TypeError, ValueError:
            raise InputError(f"a scan of {name!r} must be two sequences of numbers") from None
        if angles.ndim != 1 or angles.shape != distances.shape or len(angles) > MAX_POINTS:
            raise InputError(
                f"a scan of {name!r} needs a distance for each angle, and at most {MAX_POINTS} of them; "
                f"it has {angles.size} angles and {distances.size} distances"
            )
        self.scanners[name].take(time_s, angles, distances, duration_s if 0 < duration_s < math.inf else 0.0)
        self.limiter.refresh()

    def snapshot(self) -> bytes:
        return msgspec.msgpack.encode((self.around.state, self.limiter.state))

    def restore(self, state: bytes) -> None:
        self.around.state, self.limiter.state = msgspec.msgpack.decode(
            state, type=tuple[SurroundingsState, LimiterState]
        )
