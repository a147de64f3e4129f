"""The live view of a node: a table in a terminal, and plain lines anywhere else.

with View("robot") as view:
    await follow(url, "robot", view)    # until cancelled; set `view.note` for a line of your own
"""

import asyncio
import math
import time
from typing import NoReturn, Self

from msgspec.structs import replace
from rich.console import Console, Group
from rich.live import Live
from rich.table import Table
from rich.text import Text

from fusion_gate.broker import as_settings
from fusion_gate.client import Client, keep_connected
from fusion_gate.login import login
from fusion_gate.topics import QUIET_S, Status, Topics, parse
from fusion_node.messages import Decision
from fusion_node.settings import Mqtt

BAR_CELLS = 15
REDRAW_S = 0.1
PLAIN_EVERY_S = 1.0  # plain lines: one per change, and one this often
MOST_RISK = 0.2  # the largest stop_risk
GRACE_S = 0.2  # a node says `stale` just as its GO runs out: let that arrive


class View:
    """Feed it with `show` and `status`, and call `refresh` every so often."""

    def __init__(self, name: str, console: Console | None = None) -> None:
        self.name = name
        self.note = ""  # the caller's own line
        self.trouble: str | None = None  # with the connection
        self.status: Status | None = None
        self._console = console or Console(highlight=False)
        self._live = Live(console=self._console, auto_refresh=False) if self._console.is_interactive else None
        self._zones: dict[str, tuple[Decision, float]] = {}  # and when it came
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

    def refresh(self) -> None:
        now_s = time.monotonic()
        warnings = self._warnings(now_s)
        if self._live:
            title = Text.assemble(("fusion-node ", "dim"), (self.name, "bold"))
            lines = [Text(warning, "yellow") for warning in warnings] + ([Text(self.note)] if self.note else [])
            self._live.update(Group(title, self._table(now_s), *lines), refresh=True)
            return
        for zone in self._zones:
            self._print_zone(zone, now_s)
        said = [*warnings, self.note]
        for line in said:
            if line and line not in self._said:
                self._print(line, now_s)
        self._said = said

    def _warnings(self, now_s: float) -> list[str]:
        if self.trouble:
            return [self.trouble]
        heard = any(now_s - heard_s < QUIET_S for _, heard_s in self._zones.values())
        if self.status and self.status.state == "offline" and not heard:
            return [f"node {self.name!r} is offline"]
        if not heard and now_s - self._opened_s > QUIET_S:
            return [f"node {self.name!r} has gone quiet" if self._zones else f"nothing heard from node {self.name!r}"]
        return [_printable(problem) for problem in self.status.problems] if self.status else []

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
            colour = {"GO": "green", "STOP": "red", "QUIET": "yellow"}[word]
            figures = [_metres(decision.distance_m), _metres(decision.stop_m), f"{bar(decision)} {_interval(decision)}"]
            style = "dim" if word == "QUIET" else ""
            cells = [Text(figure, style) for figure in figures]
            table.add_row(
                Text(_printable(zone)), *cells, Text(f"{word:^6}", f"bold reverse {colour}"), Text(_printable(reason))
            )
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
        print(f"{now_s - self._opened_s:6.1f} s  {_printable(line)}", file=self._console.file, flush=True)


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


async def follow(broker: Mqtt | str | None, name: str, view: View) -> NoReturn:
    """Keep `view` up to date with the node called `name`, until cancelled."""
    mqtt, topics = as_settings(broker), Topics(name)
    login(mqtt)

    def hear(topic: str, payload: bytes, retained: bool) -> None:
        if topic == topics.status:
            view.status = parse(payload, Status)
        elif not retained and (decision := parse(payload, Decision)):
            view.show(replace(decision, zone=f"{decision.zone} (replay)") if decision.boot == "replay" else decision)

    async def session(client: Client) -> None:
        await client.listen([topics.status, topics.decisions, topics.replays], hear)
        view.trouble = None

    def lost(why: str) -> None:
        view.trouble = why

    listening = asyncio.create_task(keep_connected(mqtt, session, lost))
    try:
        while True:
            view.refresh()
            await asyncio.sleep(REDRAW_S)
    finally:
        listening.cancel()
