"""One run of a scenario, as a stream of what its devices put out. It has no clock and does no I/O.

Whoever drives it calls `step` when `due_s` comes, on virtual time or real, and tells `world.drive` what it may do.
Each device draws from its own generator, so adding one leaves the others' noise as it was.
"""

import heapq
import math
from collections.abc import Callable, Iterator, Mapping
from itertools import count
from random import Random
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol

from fusion_drivers import Scanner
from fusion_simulators.faults import MAX_HELD_BYTES, Faults
from fusion_simulators.line import Line
from fusion_simulators.noise import Noise
from fusion_simulators.scenario import SPEED, Scenario, Values
from fusion_simulators.sensor import RecordedSensor, Recordings, SimulatedSensor

if TYPE_CHECKING:
    from fusion_simulators.plane import Plane

SPEED_PERIOD_S = COMMAND_PERIOD_S = 0.05
LOOK_PERIOD_S = 0.05  # the world is stepped at least this often, however slow the sensors


class Output(NamedTuple):
    kind: Literal["bytes", "unplug", "plug", "speed", "score", "command", "dock"]
    name: str = ""
    data: bytes = b""
    value: float | Values = math.nan
    turn_rad_s: float = math.nan


class Erring(Protocol):
    noise: Noise


# A process yields what it puts out now, if anything, and when it next wants to run.
Process = Iterator[tuple[Output | None, float]]


class Simulation:
    def __init__(self, scenario: Scenario, seed: int = 0, recordings: Mapping[str, Recordings] | None = None) -> None:
        self.scenario = scenario
        self.world: Line | Plane
        if scenario.route:
            from fusion_simulators import plane  # a line needs neither numpy nor numba

            self.world = plane.Plane(scenario, seed)
        else:
            self.world = Line(scenario)
        self._seed = seed
        self._queue: list[tuple[float, int, Process]] = []
        self._order = count()
        processes = [self._sensor(name, (recordings or {}).get(name)) for name in scenario.sensors]
        processes += [self._plug(name) for name in scenario.sensors]
        processes += [self._detector(name) for name in scenario.detectors]
        processes.append((None, cue_s) for cue_s in self.world.cue_times_s)
        if scenario.robot.feeds_speed:
            processes.append(self._speed())
        if not isinstance(self.world, Line):
            processes.append(self._commands(self.world))
        elif min(scenario.noise(name).period_s for name in scenario.sensors) > LOOK_PERIOD_S:
            processes.append((None, round(step * LOOK_PERIOD_S, 6)) for step in count())
        for process in processes:
            self._resume(process)

    @property
    def due_s(self) -> float:
        """When `step` next has work."""
        return self._queue[0][0]

    @property
    def running(self) -> bool:
        return self._queue[0][0] <= self.scenario.seconds and not self.world.over

    def step(self) -> Output | None:
        """Move the world to `due_s`, and run the device whose turn it is."""
        time_s, _, process = heapq.heappop(self._queue)
        self.world.advance(time_s)
        return self._resume(process)

    def _resume(self, process: Process) -> Output | None:
        output, next_s = next(process, (None, math.inf))
        if next_s < math.inf:
            heapq.heappush(self._queue, (next_s, next(self._order), process))
        return output

    def _times_s(self, name: str, period_s: float, jitter: float = 0.0) -> Iterator[float]:
        """Whole microseconds, so that a log holds them exactly."""
        random = Random(f"{self._seed}/{name}/clock").random
        phase = random()
        return (round((beat + phase + jitter * random()) * period_s * 1e6) / 1e6 for beat in count())

    def _faults(self, name: str) -> Faults:
        return Faults(self.scenario.faults_of(name), f"{self._seed}/{name}/faults")

    def _sensor(self, name: str, recordings: Recordings | None) -> Process:
        scenario, faults, codec = self.scenario, self._faults(name), self.scenario.codec(name)
        noise, (sensor, read) = scenario.noise(name), self._device(name, recordings)

        def encode(reading: float | list[float]) -> bytes:
            if not isinstance(reading, list):  # which a fault may have put in place of a whole scan
                return codec.encode(reading)
            assert isinstance(codec, Scanner)
            return codec.encode_scan(reading)

        output, held, arrival_s = None, b"", math.inf
        for time_s in self._times_s(name, noise.period_s, scenario.sensors[name].jitter):
            if held and arrival_s <= time_s:
                yield output, arrival_s
                output, held = Output("bytes", name, held), b""
            yield output, time_s
            output = None
            if faults.advance(time_s):
                sensor.noise = scenario.noise(name, faults.latest("conditions"))
            reading_m = faults.spoil(read(time_s))
            if reading_m is None:
                continue
            if not faults.active and not held:
                output = Output("bytes", name, encode(reading_m))
            else:
                arrival_s = max(faults.arrival_s(time_s), arrival_s if held else time_s)
                held = (held + faults.garble(encode(reading_m)))[:MAX_HELD_BYTES]

    def _device(self, name: str, recordings: Recordings | None) -> tuple[Erring, Callable[[float], Any]]:
        """What holds the sensor's noise, and its reading at a time."""
        world, wired, seed = self.world, self.scenario.settings.sensors[name], f"{self._seed}/{name}"
        noise = self.scenario.noise(name)
        sensor = RecordedSensor(noise, recordings, seed) if recordings else SimulatedSensor(noise, seed)

        def distance_m(time_s: float) -> float:
            true_m, soft = world.seen_by(name, wired.zone)
            return sensor.read(time_s, true_m - wired.offset_m, soft)

        if wired.kind == "range":
            return sensor, distance_m
        if wired.kind == "bumper":
            return sensor, lambda _: float(not wired.released) if world.pressed(name) else wired.released
        if wired.kind == "cliff":
            return sensor, lambda time_s: sensor.read(time_s, (wired.floor_m or 0.0) + world.depth_m(name))

        from fusion_simulators.scanner import SimulatedScanner

        assert not isinstance(world, Line)  # settings allow a scan only with [robot]
        scanner = SimulatedScanner(self.scenario, name, world, seed)
        return scanner, lambda _: scanner.read()

    def _plug(self, name: str) -> Process:
        faults = Faults([fault for fault in self.scenario.faults_of(name) if fault.kind == "unplug"], "")
        output = None
        for edge_s in sorted({edge_s for fault in faults.all for edge_s in (fault.from_s, fault.until_s)}):
            yield output, edge_s
            faults.advance(edge_s)
            output = Output("unplug" if faults.active else "plug", name)
        yield output, math.inf

    def _detector(self, name: str) -> Process:
        spec, random = self.scenario.detectors[name], Random(f"{self._seed}/{name}")

        def score() -> float | Values:
            there = self.world.person_m(self.scenario.settings.detectors[name].zone) <= spec.range_m
            seen = there != (random.random() < (spec.miss if there else spec.false_alarm))
            usual = spec.present if seen else spec.absent
            return usual if isinstance(usual, Mapping) else round(min(max(random.gauss(usual, spec.sd), 0.0), 1.0), 4)

        faults, output = self._faults(name), None
        for time_s in self._times_s(name, spec.period_s):
            yield output, time_s
            faults.advance(time_s)
            value = faults.spoil(score())
            output = None if value is None else Output("score", name, value=value)

    def _speed(self) -> Process:
        faults, turn_faults, output = self._faults(SPEED), self._faults(SPEED), None  # one seed, so they fail as one
        for time_s in self._times_s(SPEED, SPEED_PERIOD_S):
            yield output, time_s
            faults.advance(time_s)
            turn_faults.advance(time_s)
            speed_m_s, turn_rad_s = self.world.drive.measured()
            speed, turn = faults.spoil(round(speed_m_s, 4)), turn_faults.spoil(round(turn_rad_s, 4))
            output = None if speed is None or turn is None else Output("speed", "", b"", speed, turn)

    def _commands(self, plane: Plane) -> Process:
        output = None
        for time_s in self._times_s("command", COMMAND_PERIOD_S):
            yield output, time_s
            speed_m_s, turn_rad_s, dock = plane.command()
            output = Output("dock" if dock else "command", "", b"", round(speed_m_s, 4), round(turn_rad_s, 4))
