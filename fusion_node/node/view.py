"""The live view of a node: a table and the robot from above in a terminal, and plain lines anywhere else.

with View("robot") as view:
    await follow(url, "robot", view)    # until cancelled; set `view.note` for a line of your own
"""

import asyncio
import contextlib
import math
import time
from typing import NoReturn, Self

from msgspec.structs import replace
from rich.console import Console, Group
from rich.live import Live
from rich.table import Table
from rich.text import Text

from fusion_gate.broker import as_settings
from fusion_gate.client import Client, MqttError, keep_connected
from fusion_gate.login import login
from fusion_gate.topics import EVERY_NODE, EVERY_SCENE, QUIET_S, Status, Topics, parse
from fusion_node.messages import Decision
from fusion_node.settings import Mqtt
from fusion_node.topview.scene import Scene
from fusion_node.topview.terminal import top_view

BAR_CELLS = 15
REDRAW_S = 0.1
PLAIN_EVERY_S = 1.0  # plain lines: one per change, and one this often
MOST_RISK = 0.2  # the largest stop_risk
MOST_NODES = 200
COLOURS = {"GO": "green", "STOP": "red", "QUIET": "yellow"}  # from best to worst
MANY_GHOSTS = "many ghosts lately, so a lone close echo waits for two more readings"
GRACE_S = 0.2  # a node says `stale` just as its GO runs out: let that arrive


class View:
    """Feed it with `show` and `status`, and call `refresh` every so often."""

    def __init__(self, name: str, console: Console | None = None, named: bool = False) -> None:
        """With `named`, each plain line starts with the node's name."""
        self.name, self._prefix = name, f"{name}  " * named
        self.note: str | Text = ""  # the caller's own line
        self.from_above = True  # unless the note holds a picture
        self.trouble: str | None = None  # with the connection
        self.status: Status | None = None
        self._console = console or Console(highlight=False)
        self._live = Live(console=self._console, auto_refresh=False) if self._console.is_interactive else None
        self._zones: dict[str, tuple[Decision, float]] = {}  # and when it came
        self._scene = b"", -math.inf  # and when it came
        self._printed: dict[str, tuple[tuple[str, str], float]] = {}
        self._said: list[str] = []
        self._opened_s = time.monotonic()

    def __enter__(self) -> Self:
        if self._live:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self.refresh()
            self._live.stop()

    def show(self, decision: Decision) -> None:
        now_s = time.monotonic()
        self._zones[decision.zone] = decision, now_s
        if not self._live:
            self._print_zone(decision.zone, now_s)

    def hear(self, topic: str, payload: bytes, retained: bool) -> None:
        if topic.endswith("/status"):
            self.status = parse(payload, Status)
        elif topic.endswith("/scene"):
            self._scene = payload, -math.inf if retained else time.monotonic()
        elif not retained and (decision := parse(payload, Decision)):
            self.show(replace(decision, zone=f"{decision.zone} (replay)") if decision.boot == "replay" else decision)

    def refresh(self) -> None:
        now_s = time.monotonic()
        if self._live:
            self._live.update(self.picture(now_s), refresh=True)
            return
        for zone in self._zones:
            self._print_zone(zone, now_s)
        said = [*self._warnings(now_s), str(self.note)]
        for line in said:
            if line and line not in self._said:
                self._print(line, now_s)
        self._said = said

    def picture(self, now_s: float) -> Group:
        title = Text.assemble(("fusion-node ", "dim"), (_printable(self.name), "bold"))
        lines = [Text(warning, "yellow") for warning in self._warnings(now_s)]
        note = [Text.assemble(self.note)] if self.note else []
        return Group(title, self._table(now_s), *self._above(now_s), *note, *lines)

    def row(self, now_s: float) -> tuple[Text, Text, Text]:
        """The node in one line: its name, its worst zone's verdict, and what is amiss."""
        verdicts = {zone: self._verdict(zone, now_s) for zone in sorted(self._zones)}
        word = max((word for word, _ in verdicts.values()), key=list(COLOURS).index, default="QUIET")
        stops = [f"{zone}: {reason}" for zone, (each, reason) in verdicts.items() if each == "STOP"]
        return (
            Text(_printable(self.name), "bold"),
            _badge(word),
            Text(_printable("; ".join(stops + self._warnings(now_s)))),
        )

    def _above(self, now_s: float) -> list[Text]:
        payload, heard_s = self._scene
        scene = parse(payload, Scene) if self.from_above and now_s - heard_s < QUIET_S else None
        return [top_view(scene.body, scene)] if scene and scene.body else []

    def _warnings(self, now_s: float) -> list[str]:
        if self.trouble:
            return [self.trouble]
        heard = any(now_s - heard_s < QUIET_S for _, heard_s in self._zones.values())
        if self.status and self.status.state == "offline" and not heard:
            return [f"node {self.name!r} is offline"]
        if not heard and now_s - self._opened_s > QUIET_S:
            return [f"node {self.name!r} has gone quiet" if self._zones else f"nothing heard from node {self.name!r}"]
        if not self.status:
            return []
        haunted = [f"{name}: {MANY_GHOSTS}" for name, sensor in self.status.sensors.items() if sensor.learned]
        return [_printable(line) for line in (*self.status.problems, *haunted, self.status.cut) if line]

    def _verdict(self, zone: str, now_s: float) -> tuple[str, str]:
        """GO, STOP or QUIET, and the reason. A GO is not shown for longer than it lasts."""
        decision, heard_s = self._zones[zone]
        if now_s - heard_s > (decision.valid_s + GRACE_S if decision.go else QUIET_S):
            return "QUIET", f"for {now_s - heard_s:.0f} s" if self._live else "no decisions"
        if decision.reason == "unsure" and decision.sensor and decision.p_upper < MOST_RISK:
            return "STOP", f"unsure ({decision.sensor} has not seen it leave)"
        return "GO" if decision.go else "STOP", decision.reason + (f" ({decision.sensor})" if decision.sensor else "")

    def _table(self, now_s: float) -> Table:
        table = Table(box=None, header_style="dim", padding=(0, 2, 0, 0), pad_edge=False)
        table.add_column("zone", no_wrap=True)
        table.add_column("distance", justify="right", no_wrap=True)
        table.add_column("stop at", justify="right", no_wrap=True)
        table.add_column("chance of something close", no_wrap=True)
        table.add_column(no_wrap=True)
        table.add_column(overflow="fold")
        for zone, (decision, _) in sorted(self._zones.items()):
            word, reason = self._verdict(zone, now_s)
            figures = [_metres(decision.distance_m), _metres(decision.stop_m), f"{bar(decision)} {_interval(decision)}"]
            style = "dim" if word == "QUIET" else ""
            cells = [Text(figure, style) for figure in figures]
            table.add_row(Text(_printable(zone)), *cells, _badge(word), Text(_printable(reason)))
        return table

    def _print_zone(self, zone: str, now_s: float) -> None:
        word, reason = verdict = self._verdict(zone, now_s)
        printed, printed_s = self._printed.get(zone, (None, -math.inf))
        if verdict != printed or (word != "QUIET" and now_s - printed_s >= PLAIN_EVERY_S):
            self._printed[zone] = verdict, now_s
            decision = self._zones[zone][0]
            figures = "" if word == "QUIET" else f"{_metres(decision.distance_m):>7}  p {_interval(decision)}  "
            self._print(f"{zone}  {word:<5} {figures}{reason}", now_s)

    def _print(self, line: str, now_s: float) -> None:
        print(
            f"{now_s - self._opened_s:6.1f} s  {_printable(self._prefix + line)}", file=self._console.file, flush=True
        )


class Fleet(View):
    """Every node on a broker, a line each. A lone one is shown in full."""

    def __init__(self, console: Console | None = None) -> None:
        super().__init__("", console)
        self._views: dict[str, View] = {}

    def hear(self, topic: str, payload: bytes, retained: bool) -> None:
        name = topic.split("/")[1].removesuffix("~replay")
        if name not in self._views and len(self._views) < MOST_NODES:
            self._views[name] = View(name, self._console, named=True)
            self._views[name]._opened_s = self._opened_s
        if view := self._views.get(name):
            view.hear(topic, payload, retained)

    def refresh(self) -> None:
        super().refresh()
        for view in () if self._live else self._views.values():
            view.refresh()

    def picture(self, now_s: float) -> Group:
        warnings = [Text(warning, "yellow") for warning in self._warnings(now_s)]
        if len(self._views) == 1:
            return Group(*(view.picture(now_s) for view in self._views.values()), *warnings)
        table = Table.grid(padding=(0, 2))
        for wraps in (False, False, True):
            table.add_column(no_wrap=not wraps, overflow="ellipsis")
        for _, view in sorted(self._views.items()):
            name, badge, words = view.row(now_s)
            words.no_wrap = True
            table.add_row(name, badge, words)
        return Group(table, *warnings)

    def _warnings(self, now_s: float) -> list[str]:
        if self.trouble:
            return [self.trouble]
        return ["no node heard on this broker"] if not self._views and now_s - self._opened_s > QUIET_S else []


def _badge(word: str) -> Text:
    return Text(f"{word:^6}", f"bold reverse {COLOURS[word]}")


def bar(decision: Decision) -> str:
    """The interval on a scale from 0 to 1: solid up to `p_lower`, shaded up to `p_upper`."""
    lower, upper = (round(min(max(p, 0), 1) * BAR_CELLS) for p in (decision.p_lower, decision.p_upper))
    return ("█" * lower + "▒" * (upper - lower)).ljust(BAR_CELLS, "·")


def _interval(decision: Decision) -> str:
    return f"{decision.p_lower:.2f}-{decision.p_upper:.2f}"


def _metres(distance_m: float | None) -> str:
    return "-" if distance_m is None else f"{distance_m:.2f} m"


def _printable(text: str) -> str:
    """Text from the network must not steer the terminal."""
    return "".join(char if char.isprintable() else "?" for char in text)


async def follow(broker: Mqtt | str | None, name: str | None, view: View) -> NoReturn:
    """Keep `view` up to date with the node called `name`, or with every node, until cancelled."""
    mqtt = as_settings(broker)
    login(mqtt)
    wanted, scenes = EVERY_NODE, EVERY_SCENE
    if name is not None:
        topics = Topics(name)
        wanted, scenes = [topics.status, topics.decisions, topics.replays], topics.scene

    async def session(client: Client) -> None:
        await client.listen(wanted, view.hear)
        view.trouble = None
        with contextlib.suppress(MqttError):  # a broker that does not allow them costs only the picture
            await client.subscribe(scenes)

    def lost(why: str) -> None:
        view.trouble = why

    listening = asyncio.create_task(keep_connected(mqtt, session, lost))
    try:
        while True:
            view.refresh()
            await asyncio.sleep(REDRAW_S)
    finally:
        listening.cancel()
