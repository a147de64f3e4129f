"""The running node: the one `Loop`, driven by real inputs and a real clock, all on one asyncio loop.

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
from fusion_node.core.events import Event
from fusion_node.core.explain import explain
from fusion_node.core.pipeline import Pipeline
from fusion_node.loop import Loop
from fusion_node.messages import Decision
from fusion_node.node import systemd
from fusion_node.node.connection import Connection
from fusion_node.node.inputs.sources import Job, Simulator, Sources
from fusion_node.node.outputs.cuts import Cuts
from fusion_node.node.outputs.journal import Journal, log
from fusion_node.node.outputs.publisher import Publisher
from fusion_node.settings import Setup
from fusion_node.settings.tables import CREEP_M_S

if TYPE_CHECKING:
    from fusion_node.logs.recording import Recorder
    from fusion_node.node.outputs.scenes import Scenes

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
        self._publisher = Publisher(settings)
        self._connection = Connection(
            settings, self.boot, self._sources.feeds, self._publisher, self._on_input, self._fail
        )
        self._journal = Journal(self._explain)
        self._hash = settings_hash(setup)
        self.pipeline = Pipeline(setup, self.boot, loading=True)
        self._cuts = Cuts(self.pipeline)
        outputs = self._publisher.offer, self._sources.count, self._journal.hear, self._cuts.hear
        self._loop = Loop(self.pipeline, outputs)
        self._recorder: Recorder | None = None
        self.scenes: Scenes | None = None  # with a [robot] table, once it is ready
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
            if record := self._setup.settings.record:
                from fusion_node.logs.recording import Recorder

                self._recorder = Recorder(record, self.pipeline, self._folder, loading=True)
                stack.callback(self._recorder.close)
                self._loop.outputs.insert(1, self._recorder.write)  # so that it holds all that was published
                log.info("recording in %s", self._recorder.folder)
            connection = self._spawn(lambda: self._connection.run(mqtt))
            try:
                # Ports open at once: an Arduino takes as long to boot as the filter to load.
                self._tasks += map(self._spawn, [self._keep_time, self._start, *self._sources.ports])
                await self._ending.wait()
            finally:
                await self._shut_down(connection)
        if self._failure:
            raise self._failure

    async def _start(self) -> None:
        await asyncio.wrap_future(in_thread(self.pipeline.load))
        if self._setup.settings.robot:
            from fusion_node.node.outputs.scenes import Scenes  # needs numpy, which is loaded by now

            self.scenes = Scenes(self.pipeline)
            self._loop.outputs.append(self.scenes.hear)
        self._on_events(Event(monotonic(), "ready"))
        self.ready.set()
        self._tasks += map(self._spawn, self._sources.scenarios)
        self._report(monotonic(), quietly=True)
        systemd.notify("READY=1")

    async def _shut_down(self, connection: asyncio.Task[Any]) -> None:
        self.stop()
        for task in self._tasks:
            task.cancel()
        self._set_timer(math.inf)
        try:
            if self._failure:  # the pipeline may be what failed, and one that never loads can still say STOP
                self._loop.pipeline = Pipeline(self._setup, self.boot, loading=True)
                self._loop.pipeline.seq = self.pipeline.seq
            self._loop.take(Event(monotonic(), "shutdown"))
        finally:
            systemd.notify("STOPPING=1")
            try:
                await self._connection.sign_off()
            finally:
                connection.cancel()
                await asyncio.gather(connection, *self._tasks, return_exceptions=True)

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
        if self.ready.is_set():
            self._on_events(*[Event.of(now_s, sensor, reading, late) for reading in readings])

    def _on_input(self, event: Event) -> None:
        if self.ready.is_set() or event.kind == "clash":
            self._on_events(event)

    def _on_events(self, *events: Event) -> None:
        """Take the events of one moment, or with none just let time pass, and publish what comes of it."""
        if self._ending.is_set():
            return
        try:
            if not events:
                self._loop.advance(monotonic())
            for event in events:
                self._loop.take(event)
            self._publisher.flush(monotonic())
            # Readings mostly put the deadline off. Letting the timer ring early is cheaper than moving it each time.
            if (due_s := self.pipeline.due_s) < self._timer_s:
                self._set_timer(due_s)
        except Exception as error:  # asyncio would log it and carry on with a pipeline in an unknown state
            self._fail(error)

    def _set_timer(self, due_s: float) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer_s = due_s
        self._timer = asyncio.get_running_loop().call_at(due_s, self._ring) if due_s < math.inf else None

    def _ring(self) -> None:
        self._timer_s = math.inf
        self._on_events()

    def _explain(self, decision: Decision) -> str:
        return self.pipeline.explain(decision) if self.ready.is_set() else explain(decision, self._setup)

    async def _keep_time(self) -> None:
        """All that is done at intervals, in one wake-up."""
        reported_s, reported = monotonic(), (self._sources.port_problems, self._cuts.culprit(monotonic()))
        while True:
            now_s = monotonic()
            quiet = self._publisher.quiet_since(now_s - HEARTBEAT_S)
            self._on_events(*[Event(now_s, "heartbeat", zone) for zone in quiet])
            self._set_timer(self.pipeline.due_s)  # put off, so that it need not ring while all is well
            self._connection.beat(now_s)
            if self.scenes:
                self.scenes.beat(now_s, self._publisher.outlet)
            news = self._sources.port_problems, self._cuts.culprit(now_s)  # these may not last until the next report
            if now_s - reported_s >= STATUS_S or news != reported:
                reported_s, reported = now_s, news
                self._report(now_s)
                systemd.notify("WATCHDOG=1")
            await asyncio.sleep(self._connection.beat_s)

    def _report(self, now_s: float, quietly: bool = False) -> None:
        """Publish the status and log new problems; `quietly` at the start, when no source has had time to speak."""
        problems = self._connection.problems(now_s)
        if self._recorder and self._recorder.problem:
            problems.append(self._recorder.problem)
        if self.ready.is_set():
            sensors, theirs = self._sources.report(self.pipeline.health(), now_s)
            problems += [] if quietly else theirs
            zones = list(self._setup.settings.zones)
            self._connection.announce(
                Status(
                    state="online",
                    boot=self.boot,
                    settings_hash=self._hash,
                    zones=zones,
                    sensors=sensors,
                    problems=problems,
                    cut=self._cuts.words(now_s),
                    headings_deg=self._setup.headings_deg,
                    creep_m_s=speed.creep_m_s if (speed := self._setup.settings.speed) else CREEP_M_S,
                )
            )
        if not quietly:
            self._journal.problems(problems, now_s)


def settings_hash(setup: Setup) -> str:
    """A fingerprint of the settings and the models they name. Comments, layout and credentials do not count."""
    public = replace(setup, settings=replace(setup.settings, mqtt=setup.settings.mqtt.public()))
    return hashlib.sha256(msgspec.json.encode(public, order="sorted")).hexdigest()[:16]
