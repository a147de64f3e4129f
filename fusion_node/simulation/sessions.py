"""One playing of a scenario in real time, and what the node said meanwhile."""

import statistics
from bisect import bisect_left
from typing import Any

import msgspec
from msgspec.structs import replace

from fusion_gate.client import Client
from fusion_gate.gate import Gate
from fusion_node.settings import Settings
from fusion_node.simulation.bench import publish, through_gate
from fusion_node.simulation.judge import Judge, Outcome
from fusion_node.simulation.plan import Plan
from fusion_node.simulation.trips import judge_trip
from fusion_simulators.emulator import Emulator, Player
from fusion_simulators.line import Line
from fusion_simulators.plane import Plane
from fusion_simulators.scenario import Scenario
from fusion_simulators.simulation import Output, Simulation

WAKING = ("starting", "stale", "shutdown")  # what a node says before it reads its ports
WAKE_WITHIN_S = 5.0  # from its first decision; after that, the run starts anyway and shows what is wrong
BEHIND_S = 0.05


class Message(msgspec.Struct):
    """As much of a decision as the robot needs."""

    go: bool
    valid_s: float
    reason: str = "no reason given"
    stop_m: float | None = None
    safe_m_s: float | None = None


def standing_still(scenario: Scenario, seconds: float) -> Scenario:
    """The opening scene, held while the node starts."""
    objects = {
        name: replace(thing, speed_m_s=0.0, changes=(), until_s=seconds + 1)
        for name, thing in scenario.objects.items()
        if thing.from_s == 0
    }
    people = {name: replace(person, steps=()) for name, person in scenario.people.items()}
    return replace(scenario, seconds=seconds, objects=objects, people=people, faults=())


class Session:
    """Plays and listens. Nothing reaches the motors, so the robot stays where it is."""

    def __init__(self, plan: Plan, scenario: Scenario, seed: int) -> None:
        self.player = Player(Simulation(scenario, seed, plan.recordings))
        self.sent_s: dict[str, list[float]] = {zone: [] for zone in scenario.settings.zones}
        self.heard_s: dict[str, list[float]] = {zone: [] for zone in scenario.settings.zones}
        self.malformed: list[str] = []
        self._scenario, self._seed = scenario, seed
        self._reasons: dict[str, str] = {}

    async def play(self, emulator: Emulator, client: Client, settings: Settings) -> None:
        emulator.on_sent = self._sent
        async for output in self.player:
            self._stepped(output)
            if output:
                emulator.put(output)
                publish(output, client, settings)
                if output.kind == "score":
                    self._sent(output.name)

    def hear(self, zone: str, payload: bytes) -> None:
        now_s = self.player.now_s
        self.heard_s[zone].append(now_s)
        try:
            message = msgspec.json.decode(payload, type=Message)
        except (ValueError, msgspec.DecodeError, RecursionError) as error:
            self.malformed.append(str(error))
            message = Message(False, 0.0, "malformed decision")
        message.reason = self._reasons[zone] = "".join(c if c.isprintable() else "?" for c in message.reason[:64])
        self._decided(now_s, zone, message)

    def awake(self) -> bool:
        if not all(self.heard_s.values()):
            return False
        waited_s = self.player.now_s - max(times_s[0] for times_s in self.heard_s.values())
        return waited_s > WAKE_WITHIN_S or all(reason not in WAKING for reason in self._reasons.values())

    def timing(self) -> tuple[dict[str, Any], list[str]]:
        """Reaction times from byte to message, as figures and in words."""
        answers_ms, reactions = [], self._reactions()
        notes = [
            "{zone} at {at_s:.2f} s: STOP {byte_to_stop_ms:.1f} ms after the obstacle's first frame".format(**each)
            for each in reactions
        ]
        for zone, heard_s in self.heard_s.items():
            answered_s = self.sent_s[zone][: bisect_left(self.sent_s[zone], heard_s[-1])] if heard_s else []
            answers_ms += [1000 * (heard_s[bisect_left(heard_s, at_s)] - at_s) for at_s in answered_s]
        behind_ms = round(1000 * self.player.behind_s, 2)
        figures: dict[str, Any] = {"reactions": reactions, "behind_ms": behind_ms}
        if len(answers_ms) > 1:
            cuts = statistics.quantiles(answers_ms, n=100, method="inclusive")
            figures["byte_to_message_ms"] = {"median": round(cuts[49], 2), "p99": round(cuts[98], 2)}
            notes.append(f"from a frame to the zone's next message: median {cuts[49]:.1f} ms, p99 {cuts[98]:.1f} ms")
        if self.player.behind_s > BEHIND_S:
            notes.append(f"this computer fell up to {behind_ms:.0f} ms behind, which counts against the node")
        return figures, notes

    def _sent(self, name: str) -> None:
        device = self._scenario.settings.sensors.get(name) or self._scenario.settings.detectors[name]
        self.sent_s[device.zone].append(self.player.now_s)

    def _stepped(self, output: Output | None) -> None:
        pass

    def _decided(self, now_s: float, zone: str, message: Message) -> None:
        pass

    def _reactions(self) -> list[dict[str, Any]]:
        return []


class OnLine(Session):
    """The robot obeys each decision as it arrives."""

    def __init__(self, plan: Plan, seed: int) -> None:
        super().__init__(plan, plan.scenario, seed)
        line = self.player.simulation.world
        assert isinstance(line, Line)
        self._judge = Judge(plan.scenario, line)

    def outcome(self) -> Outcome:
        return self._judge.outcome(self._seed)

    def _stepped(self, output: Output | None) -> None:
        self._judge.look()

    def _decided(self, now_s: float, zone: str, message: Message) -> None:
        valid_s = max(message.valid_s, 0.0) if message.go else 0.0
        safe_m_s = message.safe_m_s and max(message.safe_m_s, 0.0)
        self._judge.hear(now_s, zone, valid_s, message.reason, message.stop_m or 0.0, safe_m_s)

    def _reactions(self) -> list[dict[str, Any]]:
        reactions, end_s = [], self._scenario.seconds
        for zone, history in self._judge.zones.items():
            sent_s = self.sent_s[zone]
            for from_s, blind_s in history.scorer.hazards(end_s):
                first, *later = history.between(from_s, end_s)
                stop_s = next((change.time_s for change in later if not change.go), 0.0)
                frames_s = sent_s[bisect_left(sent_s, from_s) : bisect_left(sent_s, min(from_s + blind_s, stop_s))]
                if first.go and frames_s:
                    reaction_ms = round(1000 * (stop_s - frames_s[0]), 2)
                    reactions.append({"zone": zone, "at_s": round(from_s, 3), "byte_to_stop_ms": reaction_ms})
        return reactions


class OnRoute(Session):
    """The robot sends each command through a gate."""

    def __init__(self, plan: Plan, seed: int, gate: Gate) -> None:
        super().__init__(plan, plan.scenario, seed)
        plane = self.player.simulation.world
        assert isinstance(plane, Plane)
        self._plane, self._gate, self._held_by = plane, gate, ""

    def outcome(self) -> Outcome:
        return judge_trip(self._scenario, self._plane, self._seed, self._held_by)

    def _stepped(self, output: Output | None) -> None:
        if output:
            through_gate(output, self._gate, self._plane)
            self._held_by = self._gate.cut or self._held_by
