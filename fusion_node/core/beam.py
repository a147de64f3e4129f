"""A beam: one sensor, or several that look at the same spot, with the interval filter that their readings drive."""

from dataclasses import dataclass
from math import ceil, floor, inf

from fusion_node.core.filter.bank import Filter, FilterState
from fusion_node.core.filter.cells import cell_edges_m, centres_m
from fusion_node.core.filter.kernels import NOTHING
from fusion_node.core.filter.likelihood import likelihood_of
from fusion_node.core.look import Look
from fusion_node.settings import Setup

WARY_RISK = 0.01  # a chance of something close that does not stop the robot, but slows it


@dataclass(slots=True)
class Estimate:
    p_lower: float = 0.0
    p_upper: float = 1.0
    distance_m: float | None = None
    weighed_s: float = -inf  # the filter's clock
    sure_m: float = 0.0  # the way is clear this far, but for half the risk that stops the robot
    wary_m: float = 0.0  # and this far, but for WARY_RISK


BeamState = tuple[Estimate, FilterState]


class Beam:
    def __init__(self, setup: Setup, names: list[str], stop_m: float, top_stop_m: float) -> None:
        """The cells are fine from `stop_m` to `top_stop_m`."""
        settings = setup.settings
        zone = settings.zones[settings.sensors[names[0]].zone]
        self._stop_risk, go_risk = zone.stop_risk, zone.go_risk or zone.stop_risk / 4
        nearest_m, farthest_m = zip(*map(setup.span_m, names), strict=True)
        edges_m = cell_edges_m(stop_m, top_stop_m, min(nearest_m), max(farthest_m))
        widths_m = edges_m[1:] - edges_m[:-1]
        self._cells_m = [*zip(centres_m(edges_m).tolist(), widths_m.tolist(), strict=True), (inf, 0.0)]
        self._forget_s = max(map(setup.timeout_s, names))
        self.likelihoods = [likelihood_of(setup.models[n], edges_m, settings.sensors[n].offset_m) for n in names]
        self.filter = Filter(
            edges_m,
            self.likelihoods,
            [[names.index(name) for name in lot] for lot in setup.lots(names)],
            per_toss=settings.node.combination == "per-toss",
            slack=min(0.001, go_risk / 10),
            risk=zone.stop_risk,
        )
        self.estimate = Estimate()

    def weigh(self, index: int, look: Look) -> None:
        """Take a reading of one of its sensors."""
        estimate, course = self.estimate, look.course
        if (step_s := look.time_s - estimate.weighed_s) < 0.0:  # it has waited, and another sensor's have not
            step_s = 0.0
        else:
            estimate.weighed_s = look.time_s
        if step_s > self._forget_s:
            self.filter.forget()
            step_s = 0.0
        outcome, likelihood = look.outcome, self.likelihoods[index]
        if likelihood is not look.profile.likelihood and outcome != NOTHING:
            outcome = likelihood.outcome(look.reading_m)
        lower, upper, cell = self.filter.update(
            index, outcome, step_s, course.closing_m_s * step_s if course else 0.0, look.stop_m
        )
        estimate.p_lower, estimate.p_upper = floor(lower * 1e6) / 1e6, ceil(upper * 1e6) / 1e6  # outwards
        centre_m, width_m = self._cells_m[cell]
        reach_m = width_m + 2.0 * look.noise_m
        if centre_m == inf:
            estimate.distance_m = None
        elif -reach_m < look.distance_m - centre_m < reach_m:  # the reading is finer than its cell
            estimate.distance_m = floor(look.distance_m * 1e4 + 0.5) / 1e4
        elif estimate.distance_m is None or abs(estimate.distance_m - centre_m) > reach_m:
            estimate.distance_m = round(centre_m, 4)
        if course:
            self._look_ahead(look.stop_m)

    def overrule(self, stop_m: float, surely_open: bool) -> None:
        """Make the filter forget an object that has gone without a trace."""
        estimate = self.estimate
        self.filter.forget(surely_open)
        lower, upper, _ = self.filter.update(0, NOTHING, 0.0, 0.0, stop_m)
        estimate.p_lower, estimate.p_upper, estimate.distance_m = round(lower, 6), round(upper, 6), None
        self._look_ahead(stop_m)

    def _look_ahead(self, stop_m: float) -> None:
        estimate = self.estimate
        estimate.sure_m, estimate.wary_m = self.filter.clear_to(self._stop_risk / 2), self.filter.clear_to(WARY_RISK)
        if estimate.p_upper > WARY_RISK and estimate.wary_m > stop_m:  # per-toss doubts more than any one mapping
            estimate.wary_m = self.filter.clear_to(WARY_RISK / 10)

    @property
    def state(self) -> BeamState:
        return self.estimate, self.filter.state

    @state.setter
    def state(self, state: BeamState) -> None:
        self.estimate, self.filter.state = state
