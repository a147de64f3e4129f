"""People in the plane, who walk their steps and go round the robot."""

import cmath
from collections import deque
from math import copysign, inf
from random import Random

from fusion_simulators import geometry
from fusion_simulators.chassis import Pose
from fusion_simulators.fields import draw
from fusion_simulators.floor import Person
from fusion_simulators.geometry import AX, BY, TOUCH_M, Pieces


class Walker:
    """A person, with the figures drawn for this run."""

    def __init__(self, person: Person, piece: Pieces, flip: int, random: Random) -> None:
        self.piece, self.keep_m = piece, max(person.keep_m, TOUCH_M)
        self.at = to = complex(piece[0, AX], piece[0, BY])
        self.speed_m_s = draw(person.speed_m_s, random)
        self.steps: deque[tuple[float, float, complex]] = deque()
        for step in person.steps:
            x_m = to.real if step.x_m is None else draw(step.x_m, random)
            to = complex(x_m, to.imag if step.y_m is None else flip * draw(step.y_m, random))
            self.steps.append((draw(step.robot_within_m or inf, random), draw(step.wait_s, random), to))
        self._leaves_s = inf

    def walk(self, time_s: float, span_s: float, pose: Pose, outline: Pieces) -> None:
        within_m, wait_s, to = self.steps[0]
        if self._leaves_s == inf and abs(pose.at - self.at) <= within_m:
            self._leaves_s = time_s + wait_s
        if time_s < self._leaves_s:
            return
        stride = cmath.rect(min(self.speed_m_s * span_s, abs(to - self.at)), cmath.phase(to - self.at))
        if geometry.gap(self.piece, outline, pose.at.real, pose.at.imag, pose.yaw)[0] < self.keep_m:
            inwards = cmath.rect(1.0, cmath.phase(pose.at - self.at))
            if (stride / inwards).real > 0:  # round the robot, and a little outwards to clear its corners
                stride = inwards * abs(stride) * complex(-0.6, copysign(0.8, (stride / inwards).imag))
        self.at += stride
        self.piece[0, AX : BY + 1] = 2 * (self.at.real, self.at.imag)
        if abs(to - self.at) < 1e-9:
            self.steps.popleft()
            self._leaves_s = inf
