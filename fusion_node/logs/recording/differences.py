"""Where a replay's decisions differ from the recorded ones, as stretches of time."""

from datetime import datetime, timedelta

import msgspec

from fusion_gate.messages import Cut
from fusion_node.logs.recording.reader import Run, Step
from fusion_node.messages import Decision
from fusion_node.support.errors import option

MAX_LINES = 200
TIMER_S = 0.05  # how late a live timer may fire


class Stretch(msgspec.Struct):
    """A time in which one side said GO and the other STOP, or both said STOP for different reasons."""

    zone: str
    when: datetime
    start_s: float
    end_s: float
    recorded: list[str]  # the reasons given; "clear" is GO
    replayed: list[str]

    def line(self) -> str:
        then, now = (
            "GO" if side == ["clear"] else f"STOP ({', '.join(side)})" for side in (self.recorded, self.replayed)
        )
        clock = f"{self.when:%Y-%m-%d %H:%M:%S.%f}"[:-3]
        return f"{clock}  {self.zone}  for {self.end_s - self.start_s:.2f} s  recorded {then}, now {now}"


class Differences:
    """Give `add` all that `Run.play` yields."""

    def __init__(self) -> None:
        self.stretches: list[Stretch] = []
        self.exact = True  # whether every field of every decision is the same
        self._count = self._other_cuts = 0
        self._run: Run | None = None
        self._recorded: dict[str, str] = {}  # by zone, the standing reason
        self._replayed: dict[str, str] = {}
        self._open: dict[str, Stretch] = {}

    def add(self, run: Run, step: Step, replayed: list[Decision], cut: Cut | None = None) -> None:
        """`cut` is what the replaying pipeline made of its latest command."""
        if run is not self._run:
            self._run, self._recorded, self._replayed, self._open = run, {}, {}, {}
        self._count += len(step.decisions)
        self.exact = self.exact and replayed == step.decisions
        if step.cut and cut != step.cut:
            self.exact = False
            self._other_cuts += cut is None or (cut.speed_m_s, cut.turn_rad_s) != (
                step.cut.speed_m_s,
                step.cut.turn_rad_s,
            )
        time_s = step.event.time_s
        for decision in replayed:
            self._replayed[decision.zone] = decision.reason
            # A timeout may fall between events. But a live timer fires a moment late, and that is no difference.
            if decision.time_s < time_s and not any(_same(decision, live) for live in step.decisions):
                self._compare(run, step, decision.zone, decision.time_s)
        for decision in step.decisions:
            self._recorded[decision.zone] = decision.reason
        if not self.exact:
            for zone in self._recorded:
                self._compare(run, step, zone, time_s)

    def lines(self) -> list[str]:
        """A summary, then a line per stretch. Of very many, the longest are listed."""
        if self.exact:
            return [f"All {self._count:,} decisions are exactly as recorded."]
        cuts = [f"{self._other_cuts:,} commands are now limited to another speed."] if self._other_cuts else []
        if not self.stretches:
            return [
                f"Every stop and go is as recorded{'' if cuts else '; only details such as probabilities differ'}.",
                *cuts,
            ]
        kinds = {
            "STOP where it went": [each for each in self.stretches if each.recorded == ["clear"]],
            "GO where it stopped": [each for each in self.stretches if each.replayed == ["clear"]],
            "another reason": [each for each in self.stretches if "clear" not in each.recorded + each.replayed],
        }
        counts = [f"{kind}: {len(of):,} ({sum(map(_length_s, of)):.2f} s)" for kind, of in kinds.items() if of]
        shown = set(map(id, sorted(self.stretches, key=_length_s)[-MAX_LINES:]))
        lines = [f"Decisions differ from the recording. {'; '.join(counts)}."]
        lines += [each.line() for each in self.stretches if id(each) in shown]
        if hidden := len(self.stretches) - len(shown):
            lines.append(f"... and {hidden:,} shorter stretches; {option('json')} lists them all")
        return lines + cuts

    def _compare(self, run: Run, step: Step, zone: str, time_s: float) -> None:
        if zone not in self._recorded or zone not in self._replayed:
            return
        then, now = self._recorded[zone], self._replayed[zone]
        stretch = self._open.pop(zone, None)
        if stretch:
            stretch.end_s = time_s
        if then == now or {then, now} == {"blocked", "unsure"}:  # those two trade places with any change of risk
            return
        if not stretch or (stretch.recorded == ["clear"], stretch.replayed == ["clear"]) != (
            then == "clear",
            now == "clear",
        ):
            when = run.when(step) + timedelta(seconds=time_s - step.event.time_s)
            stretch = Stretch(zone, when, time_s, time_s, [], [])
            self.stretches.append(stretch)
        for reasons, reason in ((stretch.recorded, then), (stretch.replayed, now)):
            if reason not in reasons:
                reasons.append(reason)
        self._open[zone] = stretch


def _same(one: Decision, other: Decision) -> bool:
    return (one.zone, one.reason) == (other.zone, other.reason) and abs(one.time_s - other.time_s) < TIMER_S


def _length_s(stretch: Stretch) -> float:
    return stretch.end_s - stretch.start_s
