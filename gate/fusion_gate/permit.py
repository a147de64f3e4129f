"""The gate's rules: which messages amount to permission to move, and until when. No I/O; time is an argument.

A node reads its clock, T, only after the ping that left here at S has arrived. So whatever it stamps t happened no
earlier than t + (S - T) on our clock, however the clocks are set, and a GO ends `valid_s` after that.
"""

import math
import secrets
from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from fusion_gate import line
from fusion_gate.arcs import Arcs
from fusion_gate.errors import unknown
from fusion_gate.messages import Decision
from fusion_gate.topics import QUIET_S, Ping, Pong, Status, Topics, parse
from fusion_gate.twins import Twins

DRIFT = 0.001  # allowance for clocks that run at different rates: twice the most that NTP slews
PONG_LASTS_S = 3.0
STOP_LASTS_S = 0.4  # for how long a STOP shows that the node is there, so that the robot may turn or back away


class Motion(NamedTuple):
    """What `limit` goes by: arcs if the node knows the robot's outline, and otherwise its zones."""

    until_s: float = -math.inf
    arcs: Arcs | None = None
    guards: Sequence[line.Guard] = ()
    creep_m_s: float = 0.0
    cut: str = ""  # the node's own words for its latest cut

    def share(self, now_s: float, speed_m_s: float, turn_rad_s: float, dock: bool) -> float:
        if now_s >= self.until_s:
            return 0.0
        if self.arcs:
            return self.arcs.share(speed_m_s, turn_rad_s, dock)
        return line.share(self.guards, self.creep_m_s, now_s, speed_m_s, turn_rad_s)


class Grant(NamedTuple):
    until_s: float
    reason: str  # why there is no permission from then on
    safe_m_s: float = 0.0
    motion: Motion = Motion()


def refusal(reason: str) -> Grant:
    return Grant(-math.inf, reason)


class Permit:
    """What one connection has heard. `grant` is replaced whole, so another thread may read it.

    With `zones` None, they are those that the node's status lists.
    """

    def __init__(self, name: str, zones: Sequence[str] | None, twins: Twins) -> None:
        self._twins = twins
        self._name, self._topics, self._id = name, Topics(name), secrets.token_hex(8)
        self._every_zone = zones is None
        self._zones = {self._topics.decision(zone): zone for zone in zones or ()}
        self.subscriptions = [
            self._topics.status,
            self._topics.pong(self._id),
            *(self._zones or [self._topics.decisions]),
        ]
        self._online = Status(state="offline")  # the latest status that described the node
        self._newest: tuple[Decision, float] | None = None  # in good order and of any zone, and when it was made
        self._grants: dict[str, Grant] = {}
        self._close()
        self._last: dict[str, tuple[int, float]] = {}  # by zone: seq, and when it came
        self._boot: str | None = None
        self._met_s = self._heard_s = self._twin_until_s = self._pong_s = -math.inf
        self._offset_s = -math.inf  # a lower bound on our clock minus the node's, as of _pong_s
        self._offline_s: float | None = None
        self._pinged: str | None = None
        self.grant = self._grant()

    @property
    def zones(self) -> list[str]:
        return list(self._grants)

    @property
    def wants_ping(self) -> bool:
        """Whether a node has appeared since the last ping. Twins, which would each answer, do not count."""
        return self._boot != self._pinged and self._heard_s >= self._twin_until_s

    def ping(self, now_s: float) -> tuple[str, bytes]:
        self._pinged = self._boot
        return self._topics.ping, msgspec.json.encode(Ping(self._id, now_s))

    def hear(self, topic: str, payload: bytes, retained: bool, now_s: float) -> None:
        if zone := self._zones.get(topic):
            decision = parse(payload, Decision)
            if retained:
                self._refuse(zone, f"{zone}: retained decision")
            elif decision is None or decision.zone != zone or (decision.go and decision.reason != "clear"):
                self._refuse(zone, f"{zone}: malformed decision")
            else:
                self._decision(zone, decision, now_s)
        elif topic == self._topics.status:
            if status := parse(payload, Status):
                self._status(status, now_s)
        elif not retained and (pong := parse(payload, Pong)):
            self._pong(pong, now_s)
        self.grant = self._grant()

    def _grant(self) -> Grant:
        described = self._online.boot == self._boot
        if not self._grants or (self._every_zone and not described):
            return self._closed
        until_s, reason, *_ = min(self._grants.values())
        safe_m_s = min(grant.safe_m_s for grant in self._grants.values())
        return Grant(until_s, reason, safe_m_s, self._motion(self._online if described else Status(state="online")))

    def _motion(self, status: Status) -> Motion:
        if self._newest is None or not self._grants.keys() <= set(status.zones or self._grants):
            return Motion()
        (decision, made_s), answered_until_s = self._newest, self._pong_s + PONG_LASTS_S
        if decision.arcs:
            return Motion(min(made_s + decision.arcs.valid_s, answered_until_s), decision.arcs, cut=status.cut)
        headings_deg = status.headings_deg
        guards = [
            line.Guard(headings_deg.get(zone), grant.until_s, grant.safe_m_s) for zone, grant in self._grants.items()
        ]
        # A direction that only zones of other gates guard is not an unguarded one.
        others = [line.Guard(each, -math.inf, 0.0) for zone, each in headings_deg.items() if zone not in self._grants]
        for speed_m_s in (1, -1) if others else ():
            if not any(guard.faces(speed_m_s, 0) for guard in guards):
                guards += [guard for guard in others if guard.faces(speed_m_s, 0)]
        until_s = max(made_s + STOP_LASTS_S, *(guard.until_s for guard in guards))
        return Motion(min(until_s, answered_until_s), None, guards, status.creep_m_s, status.cut)

    def _refuse(self, zone: str, reason: str) -> None:
        self._grants[zone], self._newest = refusal(reason), None

    def _decision(self, zone: str, decision: Decision, now_s: float) -> None:
        if decision.boot.startswith("replay"):
            if self._boot is None:
                self._grants[zone] = refusal(f"{zone}: only replayed decisions")
            return
        self._meet(decision.boot, now_s)
        made_s = decision.time_s + self._offset_at(now_s)  # at the earliest
        if made_s > now_s:  # from the future: this computer slept, or the message is not the node's
            self._offset_s = made_s = -math.inf
        # One made after the last one came is in order whatever its seq, or a wild seq would close the gate for good.
        last_seq, last_s = self._last.get(zone, (-math.inf, -math.inf))
        if decision.seq <= last_seq and made_s <= last_s:
            self._refuse(zone, f"{zone}: decision out of order")
        else:
            self._last[zone] = decision.seq, now_s
            self._grants[zone] = self._judge(decision, made_s + decision.valid_s, now_s)
            doubted = now_s < self._twin_until_s or decision.boot in self._twins.strangers
            if doubted or decision.final or self._offline_s is not None or made_s == -math.inf:
                self._newest = None
            elif not self._newest or (decision.time_s, decision.seq) > (self._newest[0].time_s, self._newest[0].seq):
                self._newest = decision, made_s

    def _judge(self, decision: Decision, until_s: float, now_s: float) -> Grant:
        zone = decision.zone
        if now_s < self._twin_until_s:
            return refusal(f"two nodes are named {self._name!r}")
        if decision.boot in self._twins.strangers:
            return refusal(f"two nodes are named {self._name!r}, or were; rename one, and restart this robot's")
        if now_s - self._met_s >= QUIET_S:
            self._twins.follow(decision.boot)
        if not decision.go:
            return refusal(f"{zone}: {decision.reason}" + (f" ({decision.sensor})" if decision.sensor else ""))
        if self._offline_s is not None:
            return refusal(f"node {self._name!r} is offline")
        answered_until_s, unanswered = self._pong_s + PONG_LASTS_S, f"node {self._name!r} has not answered a ping"
        if now_s > answered_until_s or until_s == -math.inf:
            return refusal(unanswered)
        if until_s <= now_s:
            return refusal(f"{zone}: GO came too late")
        self._twins.follow(decision.boot)
        safe_m_s = math.inf if decision.safe_m_s is None else decision.safe_m_s
        return min(Grant(until_s, f"{zone}: GO expired", safe_m_s), Grant(answered_until_s, unanswered, safe_m_s))

    def _status(self, status: Status, now_s: float) -> None:
        self._offline_s = now_s if status.state == "offline" else None
        if status.state == "offline":
            self._close(f"node {self._name!r} is offline")
            if status.boot == self._boot:
                self._heard_s = -math.inf  # its successor is no twin
        else:
            self._online = status
            if self._every_zone and status.zones != list(self._zones.values()):
                self._zones = {self._topics.decisions.replace("+", zone): zone for zone in status.zones}
                self._close()
        for zone in self._grants:
            if status.zones and zone not in status.zones:
                self._grants[zone] = refusal(f"node {self._name!r}: {unknown('zone', zone, status.zones)}")

    def _pong(self, pong: Pong, now_s: float) -> None:
        if pong.id != self._id or pong.sent_s > now_s:
            return
        self._meet(pong.boot, now_s)
        # Keep the tightest bound, so that one slow answer shortens no GO, unless this answer disproves it.
        known_s = self._offset_at(now_s)
        bound_s = pong.sent_s - pong.time_s - DRIFT * (now_s - pong.sent_s)
        self._offset_s = max(bound_s, known_s) if known_s <= now_s - pong.time_s else bound_s
        self._pong_s = now_s
        if self._offline_s is not None and pong.sent_s > self._offline_s:
            self._offline_s = None

    def _offset_at(self, now_s: float) -> float:
        return self._offset_s - DRIFT * (now_s - self._pong_s)

    def _meet(self, boot: str, now_s: float) -> None:
        """Note who spoke. A new boot has its own clock and count, and is obeyed only once the last has gone quiet."""
        self._twins.hear(boot)
        if boot != self._boot:
            self._met_s = now_s
            self._twin_until_s = max(self._twin_until_s, self._heard_s + QUIET_S)
            self._boot, self._offset_s, self._pong_s = boot, -math.inf, -math.inf
            self._last.clear()
            self._close(f"two nodes are named {self._name!r}" if now_s < self._twin_until_s else None)
        self._heard_s = now_s

    def _close(self, reason: str | None = None) -> None:
        self._newest, self._closed = None, refusal(reason or f"node {self._name!r} has not listed its zones yet")
        self._grants = {
            zone: refusal(reason or f"{zone}: no decision yet from node {self._name!r}")
            for zone in self._zones.values()
        }
