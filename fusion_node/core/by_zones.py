"""`limit` for settings with no [robot]: the gate's own rule, from the zones' headings and safe speeds."""

from collections.abc import Iterable
from math import inf
from typing import TYPE_CHECKING

from fusion_gate import line
from fusion_gate.messages import Cut
from fusion_node.settings import Setup
from fusion_node.settings.tables import CREEP_M_S

if TYPE_CHECKING:
    from fusion_node.core.zone import Zone


def limit_by_zones(setup: Setup, zones: Iterable[Zone], time_s: float, speed_m_s: float, turn_rad_s: float) -> Cut:
    headings_deg, speed = setup.headings_deg, setup.settings.speed
    guards, worst = [], (inf, Cut(0.0, 0.0, "unseen"))
    for zone in zones:
        standing = zone.standing
        if standing.shut or time_s < standing.clash_until_s:
            return Cut(0.0, 0.0, "shutdown" if standing.shut else "disagreement")
        safe_m_s = inf if standing.safe_m_s is None else standing.safe_m_s
        guard = line.Guard(headings_deg[zone.name], standing.due_s if standing.reason == "clear" else -inf, safe_m_s)
        guards.append(guard)
        if guard.faces(speed_m_s, turn_rad_s) and (safe_m_s := safe_m_s if time_s < guard.until_s else -1.0) < worst[0]:
            cause = standing.reason if standing.reason != "clear" else "unsure" if safe_m_s >= 0 else "stale"
            worst = safe_m_s, Cut(0.0, 0.0, cause, standing.sensor)
    share = line.share(guards, speed.creep_m_s if speed else CREEP_M_S, time_s, speed_m_s, turn_rad_s)
    if share == 1:
        return Cut(speed_m_s, turn_rad_s)
    return Cut(share * speed_m_s, share * turn_rad_s, worst[1].cause, worst[1].sensor)
