"""Limiting a command by zones alone, for a robot whose outline is not known. No I/O; time is an argument."""

import math
from collections.abc import Iterable
from typing import NamedTuple

ABEAM = 0.1  # a zone that looks this little ahead or astern guards a side


class Guard(NamedTuple):
    """A zone's standing decision, and where the zone looks."""

    heading_deg: float | None  # None guards every motion
    until_s: float  # when its GO ends
    safe_m_s: float

    def faces(self, speed_m_s: float, turn_rad_s: float) -> bool:
        if self.heading_deg is None:
            return True
        heading_rad = math.radians(self.heading_deg)
        if abs(ahead := math.cos(heading_rad)) > ABEAM:
            return speed_m_s * ahead > 0
        return turn_rad_s * math.sin(heading_rad) * (speed_m_s or 1) > 0


def share(guards: Iterable[Guard], creep_m_s: float, now_s: float, speed_m_s: float, turn_rad_s: float) -> float:
    """How much of a finite command is safe. Every zone that it heads for must say GO, and with none it may creep."""
    safe_m_s, seen = math.inf, False
    for guard in guards:
        if guard.faces(speed_m_s, turn_rad_s):
            if now_s >= guard.until_s:
                return 0.0
            safe_m_s = min(safe_m_s, guard.safe_m_s)
            seen = seen or guard.faces(speed_m_s, 0.0)
    if not seen:
        safe_m_s = min(safe_m_s, creep_m_s)
    return 1.0 if abs(speed_m_s) <= safe_m_s else max(safe_m_s, 0.0) / abs(speed_m_s)
