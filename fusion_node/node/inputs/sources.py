"""Where a node's inputs come from, and how each source is doing."""

from collections import Counter
from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any

from msgspec.structs import asdict

from fusion_drivers import Codec
from fusion_drivers.port import OnReadings, SerialLink
from fusion_gate.topics import SensorStatus
from fusion_node.core.events import Event
from fusion_node.messages import Decision
from fusion_node.node.inputs.feeds import Feed, SensorFeed, feeds_of
from fusion_node.settings import Setup
from fusion_node.support.errors import InputError

if TYPE_CHECKING:  # it loads numpy, for which the first STOP must not wait
    from fusion_node.core.health import SensorHealth

Job = Callable[[], Coroutine[Any, Any, object]]
Simulator = Callable[[str, str, OnReadings], Job]  # scenario, sensor: what plays a `sim://` port

NO_FIT = "no factory of its model fits its readings, so the probabilities may be wrong; calibrate it"
FROZEN = "repeats one value while other things move; it may be frozen"


class Sources:
    """Opens nothing by itself: the node runs `ports` and `scenarios`, and hands messages to `feeds`."""

    def __init__(self, setup: Setup, on_readings: OnReadings, simulator: Simulator | None) -> None:
        self._sensors = setup.settings.sensors
        self._counts = Counter[tuple[str, str]]()  # of the events that the node applied, by name and kind
        self.feeds: dict[str, list[Feed]] = {}  # by topic
        for feed in feeds_of(setup):
            self.feeds.setdefault(feed.topic, []).append(feed)

        self.scenarios: list[Job] = []
        sharing: dict[str, list[str]] = {}
        for name, sensor in self._sensors.items():
            if simulator and sensor.port and sensor.port.startswith("sim://"):
                self.scenarios.append(simulator(sensor.port.removeprefix("sim://"), name, on_readings))
            elif sensor.port:
                sharing.setdefault(sensor.port, []).append(name)
            elif not sensor.topic:
                raise InputError(f"sensors.{name}: a running node needs its port or topic")

        self.ports: list[Job] = []
        self._wired: dict[str, tuple[SerialLink, Codec]] = {}
        for port, names in sharing.items():
            bauds = {self._sensors[name].baud for name in names} - {None}
            if len(bauds) > 1:
                raise InputError(f"sensors {' and '.join(names)} share port {port}, but not its baud")
            codecs = {name: setup.codec(name) for name in names}
            paces = {name: setup.pace(name) for name in names}
            link = SerialLink(port, codecs, on_readings, next(iter(bauds), None), paces)
            self.ports.append(link.run)
            self._wired |= {name: (link, codec) for name, codec in codecs.items()}

    def count(self, event: Event, _decisions: list[Decision]) -> None:
        self._counts[event.name, event.kind] += 1

    @property
    def port_problems(self) -> list[str | None]:
        return [link.problem for link, _ in self._wired.values()]

    def report(self, health: dict[str, SensorHealth], now_s: float) -> tuple[dict[str, SensorStatus], list[str]]:
        """Each sensor's status, and everything that is wrong with a source, in words."""
        statuses = {
            name: SensorStatus(
                rate_hz=round(each.rate_hz, 1),
                readings=sum(self._counts[name, kind] for kind in ("reading", "late", "scan", "late_scan")),
                late=self._counts[name, "late"] + self._counts[name, "late_scan"],
                invalid=each.invalid,
                fit={factory: round(share, 3) for factory, share in each.fit.items()},
                fits=each.fits,
                frozen=each.frozen,
                learned=asdict(each.learned) if each.learned else {},
            )
            for name, each in health.items()
        }
        problems = []
        for feed in (feed for feeds in self.feeds.values() for feed in feeds):
            problem = feed.problem or feed.pace.advice(now_s)
            if isinstance(feed, SensorFeed):
                statuses[feed.name].errors, statuses[feed.name].problem = feed.errors, problem
            elif problem:
                problems.append(f"{feed.name}: {problem}")
        for name, (link, codec) in self._wired.items():
            statuses[name].errors, statuses[name].hint = codec.errors, codec.hint
            statuses[name].problem = link.problem or link.paces[name].advice(now_s)
        for name, status in statuses.items():
            notes = [status.problem, status.hint, not status.fits and NO_FIT, status.frozen and FROZEN]
            problems += [f"{name}: {note}" for note in notes if note]
        return statuses, problems
