"""Unsafe time against false stops: each baseline's frontier, and the node's one point."""

import matplotlib.pyplot as plt

COLOURS = {
    "threshold": "#999999",
    "debounce": "#e69f00",
    "median": "#56b4e9",
    "kalman": "#009e73",
    "kalman-fused": "#0072b2",
}


def plot(outcomes, path):
    names = list(dict.fromkeys(outcome.name for outcome in outcomes))
    figure, grid = plt.subplots(
        len(names), 3, figsize=(10, 1.9 * len(names)), sharex=True, squeeze=False, layout="constrained"
    )
    for outcome in outcomes:
        axes, ours = grid[names.index(outcome.name), outcome.sensors - 1], outcome.ours
        for name, sweep in outcome.sweeps.items():
            points = [
                (each.scores.false_stops_per_hour, each.scores.blind_ms_per_hazard) for each in sweep.frontier(ours)
            ]
            if points:
                axes.step(*zip(*points, strict=True), ".-", where="post", color=COLOURS[name], label=name, lw=1.2, ms=3)
        axes.plot(ours.false_stops_per_hour, ours.blind_ms_per_hazard, "*", color="#d50032", ms=13, label="fusion-node")
        axes.set_xscale("symlog", linthresh=1, linscale=0.4)
        axes.set(xlim=(-0.3, 1000), ylim=(0, 1.2 * min(axes.get_ylim()[1], 8 * ours.blind_ms_per_hazard)))
        axes.set_title(f"{outcome.name}, {outcome.sensors} sensor{'s' * (outcome.sensors > 1)}", fontsize=10)
        axes.tick_params(labelbottom=True, labelsize=8)
        axes.grid(alpha=0.25)
    handles = {}
    for axes in grid.flat:
        handles |= {line.get_label(): line for line in axes.lines}
        axes.set_visible(bool(axes.lines))
    figure.legend(handles.values(), handles.keys(), loc="outside upper center", ncols=len(handles), frameon=False)
    figure.supxlabel("False stops an hour")
    figure.supylabel("Unsafe time per hazard, ms (lower is better)")
    figure.savefig(path, dpi=90)
