"""The running node: sources in, one `Pipeline`, decisions out, all on one asyncio loop.

Every input becomes an `Event` and passes through `Node._apply`, so a recording of those events replays exactly.
However `run` ends, it first publishes STOP and `offline`.
"""

import asyncio
import contextlib
import hashlib
import math
import secrets
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec.structs import replace

from fusion_drivers import Reading
from fusion_drivers.port import in_thread
from fusion_gate.login import login
from fusion_gate.topics import Status
from fusion_node.core.events import Event, Kind
from fusion_node.core.explain import explain
from fusion_node.messages import Decision, Reason
from fusion_node.node import systemd
from fusion_node.node.connection import Uplink
from fusion_node.node.journal import Journal, log
from fusion_node.node.sources import Job, Simulator, Sources
from fusion_node.settings import Setup

if TYPE_CHECKING:
    from fusion_node.core.pipeline import Pipeline
    from fusion_node.logs.recording import Recorder

HEARTBEAT_S = 0.2  # a zone that has said nothing for this long repeats itself on the next beat
STATUS_S = 1.0


class Node:
    """Files that `setup` names are relative to `folder`. A node runs once."""

    def __init__(self, setup: Setup, folder: Path = Path(), simulator: Simulator | None = None) -> None:
        settings = setup.settings
        self.boot = secrets.token_hex(6)
        self.url: str | None = None  # the broker's, without credentials, once `run` has begun
        self.ready = asyncio.Event()  # set once the filter is compiled and readings count
        self._setup, self._folder = setup, folder
        self._mqtt = settings.mqtt.resolve(folder)
        login(self._mqtt)
        self._sources = Sources(setup, self._on_readings, simulator)
        self._uplink = Uplink(settings, self.boot, self._sources.feeds, self._on_event, self._fail)
        self._publisher = self._uplink.publisher
        self._journal = Journal(lambda decision: explain(decision, setup))
        self._hash = settings_hash(setup)
        self._pipeline: Pipeline | None = None
        self._recorder: Recorder | None = None
        self._seq = 0  # of decisions made here, while there is no pipeline
        self._timer: asyncio.TimerHandle | None = None
        self._timer_s = math.inf
        self._ending = asyncio.Event()
        self._failure: BaseException | None = None
        self._tasks: list[asyncio.Task[Any]] = []

    def stop(self) -> None:
        """Make `run` return. Call it from the node's loop."""
        self._ending.set()

    async def run(self) -> None:
        async with contextlib.AsyncExitStack() as stack:
            mqtt = self._mqtt
            if mqtt.url is None:
                from fusion_node.node.broker import embedded_broker  # slow to import

                mqtt = replace(mqtt, url=await stack.enter_async_context(embedded_broker(mqtt.embedded_port)))
            self.url = mqtt.shown_url()
            kind = "broker" if self._mqtt.url else "embedded broker"
            log.info("node %r, %s at %s", self._setup.settings.node.name, kind, self.url)
            log.info("every zone: STOP (starting): loading the filter, which the first start must also compile")
            connection = self._spawn(lambda: self._uplink.run(mqtt))
            try:
                self._stop_all("starting")
                # Ports open at once: an Arduino takes as long to boot as the filter to load.
                self._tasks += map(self._spawn, [self._start, self._keep_time, *self._sources.ports])
                await self._ending.wait()
            finally:
                await self._shut_down(connection)
        if self._failure:
            raise self._failure

    async def _start(self) -> None:
        pipeline = await asyncio.wrap_future(in_thread(lambda: _load_pipeline(self._setup, self.boot)))
        pipeline.seq = self._seq
        if record := self._setup.settings.record:
            from fusion_node.logs.recording import Recorder

            self._recorder = Recorder(record, pipeline, self._folder)
            log.info("recording in %s", self._recorder.folder)
        self._pipeline, self._journal.explain = pipeline, pipeline.explain
        self._on_event(Event(monotonic(), "tick"))  # starts the timeouts
        self._tasks += map(self._spawn, self._sources.scenarios)
        self._report(monotonic(), quietly=True)
        self.ready.set()
        systemd.notify("READY=1")

    async def _shut_down(self, connection: asyncio.Task[Any]) -> None:
        try:
            for task in self._tasks:
                task.cancel()
            self._on_event(Event(monotonic(), "shutdown"))
            self._pipeline = None
            if self._timer:
                self._timer.cancel()
            if any(decision.reason != "shutdown" for decision in self._publisher.latest.values()):
                self._stop_all("shutdown")  # the pipeline was not there yet, or is what failed
            systemd.notify("STOPPING=1")
            await self._uplink.sign_off()
        finally:
            connection.cancel()
            await asyncio.gather(connection, *self._tasks, return_exceptions=True)
            if self._recorder:
                self._recorder.close()

    def _spawn(self, job: Job) -> asyncio.Task[Any]:
        def ended(task: asyncio.Task[Any]) -> None:
            if not task.cancelled() and (error := task.exception()):
                self._fail(error)

        task = asyncio.create_task(job())
        task.add_done_callback(ended)
        return task

    def _fail(self, error: BaseException) -> None:
        self._failure = self._failure or error
        self.stop()

    def _on_readings(self, sensor: str, readings: list[Reading], late: bool) -> None:
        now_s = monotonic()
        kind: Kind = "late" if late else "reading"
        self._on_event(*[Event(now_s, kind, sensor, reading.distance_m) for reading in readings])

    def _on_event(self, *events: Event) -> None:
        """Take events of one moment. Until the filter is loaded they are dropped, and the robot stands."""
        pipeline = self._pipeline
        if pipeline is None or not events or (self._failure and events[0].kind != "shutdown"):
            return
        try:
            first = events[0]
            if first.time_s >= self._timer_s and first.kind != "tick":  # the loop stalled, so the timer has yet to run
                self._apply(pipeline, Event(first.time_s, "tick"))
            for event in events:
                self._apply(pipeline, event)
            self._publisher.flush(monotonic())
            # Readings mostly put the deadline off. Letting the timer ring early is cheaper than moving it each time.
            if (due_s := pipeline.due_s) < self._timer_s:
                self._set_timer(due_s)
        except Exception as error:  # asyncio would log it and carry on with a pipeline in an unknown state
            self._fail(error)

    def _apply(self, pipeline: "Pipeline", event: Event) -> None:
        decisions = pipeline.apply(event)
        self._sources.counts[event.name, event.kind] += 1
        for decision in decisions:
            if event.time_s >= self._uplink.twin_until_s or decision.reason == "shutdown":
                self._journal.decision(decision)
            elif decision.go:  # a gate could take it for the other robot's
                safe_m_s = decision.safe_m_s and 0.0
                decision = replace(decision, go=False, reason="disagreement", valid_s=0.0, safe_m_s=safe_m_s)
            self._publisher.offer(decision)
            self._seq = decision.seq
        if self._recorder:
            self._recorder.write(event, decisions)

    def _set_timer(self, due_s: float) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer_s = due_s
        self._timer = asyncio.get_running_loop().call_at(due_s, self._ring) if due_s < math.inf else None

    def _ring(self) -> None:
        if self._pipeline:
            now_s, due_s = monotonic(), self._pipeline.due_s
            self._set_timer(due_s if now_s < due_s else math.inf)
            if now_s >= due_s:
                self._on_event(Event(now_s, "tick"))

    def _stop_all(self, reason: Reason) -> None:
        """STOP in every zone, without the pipeline."""
        for name, zone in self._setup.settings.zones.items():
            self._seq += 1
            decision = Decision(
                False, reason, 0.0, 1.0, None, zone.stop_m, name, None, monotonic(), 0.0, self.boot, self._seq
            )
            if reason == "shutdown":
                self._journal.decision(decision)
            self._publisher.offer(decision)
        self._publisher.flush(monotonic())

    async def _keep_time(self) -> None:
        """All that is done at intervals, in one wake-up."""
        reported_s, ports = monotonic(), self._sources.port_problems
        while True:
            await asyncio.sleep(self._uplink.beat_s)
            now_s = monotonic()
            if self._pipeline is None:
                self._stop_all("starting")
            else:
                latest = self._publisher.latest
                quiet = [zone for zone, decision in latest.items() if now_s - decision.time_s >= HEARTBEAT_S]
                self._on_event(*[Event(now_s, "heartbeat", zone) for zone in quiet])
            self._uplink.beat(now_s)
            if now_s - reported_s >= STATUS_S or ports != self._sources.port_problems:  # a loose plug is soon back
                reported_s, ports = now_s, self._sources.port_problems
                self._report(now_s)
                systemd.notify("WATCHDOG=1")

    def _report(self, now_s: float, quietly: bool = False) -> None:
        """Publish the status and log new problems; `quietly` at the start, when no source has had time to speak."""
        problems = self._uplink.problems(now_s)
        if self._recorder and self._recorder.problem:
            problems.append(self._recorder.problem)
        if self._pipeline:
            sensors, theirs = self._sources.report(self._pipeline.health(), now_s)
            problems += [] if quietly else theirs
            zones = list(self._setup.settings.zones)
            self._uplink.announce(
                Status(
                    state="online",
                    boot=self.boot,
                    settings_hash=self._hash,
                    zones=zones,
                    sensors=sensors,
                    problems=problems,
                )
            )
        if not quietly:
            self._journal.problems(problems, now_s)


def settings_hash(setup: Setup) -> str:
    """A fingerprint of the settings and the models they name. Comments, layout and credentials do not count."""
    public = replace(setup, settings=replace(setup.settings, mqtt=setup.settings.mqtt.public()))
    return hashlib.sha256(msgspec.json.encode(public, order="sorted")).hexdigest()[:16]


def _load_pipeline(setup: Setup, boot: str) -> "Pipeline":
    from fusion_node.core.pipeline import Pipeline  # imports numba, which compiles on a cold start

    return Pipeline(setup, boot)
