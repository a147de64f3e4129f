"""The state machine of a hold, with the clocks that end it. `Watch` tells it what each reading was."""

from dataclasses import dataclass
from math import inf

from fusion_node.core import parameters as p
from fusion_node.core.hold.states import TRANSITIONS, Sign, State
from fusion_node.core.tracking import SOON


@dataclass(slots=True)
class Hold:
    state: State = "clear"
    blind: bool = False  # the object gives no sign of itself. Only then can a reset or odometry end the hold
    held_m: float = inf  # where it was last seen
    began_s: float = inf  # when it was first seen, and last
    seen_s: float = -inf
    clear_s: float = 0.0  # how long far echoes have shown the way clear
    quiet_s: float = 0.0  # how long there has been no close echo
    dark_s: float = 0.0  # nor a far one that agrees with others
    patchy: float = 0.0  # readings missed between the object's echoes, on average
    way_out: tuple[float, int] = (inf, 0)  # where a run of steps out of the dead zone has got to, and how many

    @property
    def holds(self) -> bool:
        return self.state != "clear"

    def sign(self, sign: Sign) -> None:
        self.state = TRANSITIONS[self.state].get(sign, self.state)
        if self.state == "clear":
            self.blind = False

    def begin(self, sign: Sign, time_s: float, distance_m: float) -> None:
        """Give a sign that may start a hold."""
        if self.state == "clear":
            self.began_s, self.seen_s, self.held_m = time_s, time_s, distance_m
            self.clear_s = self.quiet_s = self.dark_s = self.patchy = 0.0
        self.sign(sign)

    def expect(self, time_s: float, distance_m: float, followed: bool) -> None:
        """An object that was lost on its way in is due."""
        if self.state == "clear":
            self.begin("sight", time_s, distance_m)
            self.quiet_s = p.FADE_S - p.DUE_S
        if followed:
            self.sign("vanish")
        self.blind = True

    def see(self, time_s: float, distance_m: float, sighted: bool) -> None:
        """Take a close reading that may be of the object."""
        self.seen_s, self.quiet_s = time_s, 0.0
        if sighted:
            same = abs(distance_m - self.held_m) < p.APART_M  # a mean, since a double echo doubles its error
            self.held_m, self.dark_s, self.blind = (self.held_m + distance_m) / 2 if same else distance_m, 0.0, False

    def see_again(self, missed: int, period_s: float, worth: float) -> None:
        """Take a close reading where the object was last seen. `missed` is 0 for one that may be a ghost."""
        self.patchy += p.PATCHY_GAIN * (min(missed, p.PATCHY_MOST) - self.patchy)
        self._count(-p.RETURN * worth / p.MOST_WORTH, period_s)

    def see_past(self, share: float, period_s: float) -> None:
        """Take a far echo that agrees with others, and is worth `share` of a step towards leaving."""
        self.dark_s = 0.0
        self._count(share, period_s)
        if self.clear_s + share * min(period_s, p.LEAVE_STEP_S) / 2 >= p.LEAVE_S:
            self.sign("leave")

    def miss(self, steps_back: float, period_s: float) -> None:
        """Take a reading that shows neither the object nor a clear way."""
        self._count(-steps_back, period_s)
        self.dark_s += period_s
        if self.dark_s + period_s / 2 >= max(p.BLIND_S, SOON * period_s):
            self.blind = True

    def wait(self, period_s: float, release_s: float | None) -> None:
        """Let a reading's time pass with no close echo. Time without readings does not count."""
        waited_s, self.quiet_s = self.quiet_s + period_s / 2, self.quiet_s + period_s
        if waited_s >= p.FADE_S:
            self.blind = True
        if release_s is not None:
            wait_s = release_s
        elif self.state in ("lost", "buried"):
            wait_s = inf
        else:
            wait_s = p.GLIMPSE_S if self.state == "glimpsed" else p.FADE_S * (1 + self.patchy)
        if waited_s >= wait_s:
            self.sign("time")

    def follow_out(self, distance_m: float, edge_m: float, noise_m: float) -> None:
        """Take an echo while the object is in a dead zone that ends at `edge_m`. It may be on its way out."""
        last_m, steps = self.way_out
        step_m, least_m = distance_m - last_m, max(p.EDGE_M, 3 * noise_m)
        if least_m <= step_m < p.OUT_STEP_M:
            self.way_out = distance_m, steps + 1
            if steps + 1 >= p.OUT_STEPS:
                self.sign("account")
        elif abs(step_m) >= least_m and distance_m < edge_m + p.NEAR_M:
            self.way_out = distance_m, 0

    def _count(self, steps: float, period_s: float) -> None:
        self.clear_s = max(0.0, self.clear_s + steps * min(period_s, p.LEAVE_STEP_S))
