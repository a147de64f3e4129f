"""The calibration as a web page: for each factory, its readings, their errors, and its held-out misses by distance."""

from pathlib import Path
from typing import Any

import numpy as np

from fusion_node.calibration.check import KINDS, MISS_M, MISS_SHARE, Score
from fusion_node.calibration.rows import Floats, Rows
from fusion_node.calibration.study import CHECK_HEADER, CHECK_NOTE, Study
from fusion_node.settings.model import Factory, Model
from fusion_node.support import page

MAX_POINTS = 3000
BANDS = 10
INK, MODEL_INK = "#3b6ea5", "#c2410c"
KIND_INKS = ("#566070", "#7c3aed", "#0f766e")

Trace = dict[str, Any]
Plot = dict[str, Any]


def write_report(path: Path, study: Study, title: str) -> None:
    model = study.fit.model
    parts = [
        page.paragraph(study.verdict),
        page.table(("figure", "value"), study.findings()),
        page.heading("Self-check"),
        page.paragraph(f"{CHECK_NOTE} Short and long are by more than {MISS_M:g} m plus {MISS_SHARE:.0%}."),
        page.table(CHECK_HEADER, study.check_rows()),
    ]
    if study.advice:
        parts += [page.heading("What to record next"), *map(page.paragraph, study.advice)]
    for name, rows in study.fit.rows.items():
        plots = _readings(rows, model.factories[name], model)
        if name in study.scores:
            plots.append(_misses(study.scores[name]))
        parts += [page.heading(name), page.figure(*plots)]
        if name in study.fit.traced:
            parts.append(page.paragraph("Where a log has no truth, the true distance is worked out from the readings."))
    page.write_page(path, title, parts)


def _readings(rows: Rows, factory: Factory, model: Model) -> list[Plot]:
    shown = np.flatnonzero(rows.echoes)
    shown = shown[:: len(shown) // MAX_POINTS + 1]
    truth_m, reading_m = rows.truth_m[shown].round(3), rows.reading_m[shown].round(3)
    dots = {"mode": "markers", "marker": {"size": 3, "color": INK, "opacity": 0.4}, "name": "echoes", "x": truth_m}
    at_m = np.array([model.min_m, *factory.at_m, model.max_m])
    bias_m, noise_m = factory.at("bias_m", at_m), factory.at("noise_m", at_m)

    def line(y_m: Floats, dash: str, name: str, legend: bool) -> Trace:
        style = {"color": MODEL_INK, "width": 1.5, "dash": dash}
        return {"x": at_m, "y": y_m, "mode": "lines", "line": style, "name": name, "showlegend": legend}

    errors = [
        dots | {"y": (reading_m - truth_m).round(3)},
        line(bias_m, "solid", "bias", True),
        line(bias_m + 2 * noise_m, "dot", "twice the noise", True),
        line(bias_m - 2 * noise_m, "dot", "twice the noise", False),
    ]
    reach_m = float(np.max(np.abs(factory.at("bias_m", truth_m)) + 5 * factory.at("noise_m", truth_m)))
    return [
        _plot([dots | {"y": reading_m}], "reading (m)", rangemode="tozero"),
        _plot(errors, "reading minus truth (m)", range=[-reach_m, reach_m]),
    ]


def _misses(score: Score) -> Plot:
    near_m, far_m = score.truth_m.min(), score.truth_m.max()
    band = np.round((score.truth_m - near_m) / max(far_m - near_m, 0.01) * (BANDS - 1))

    def means(values: Any) -> list[float]:
        return [float(values[band == each].mean()) for each in np.unique(band)]

    traces = []
    for index, (kind, ink) in enumerate(zip(KINDS, KIND_INKS, strict=True)):
        shared = {"x": means(score.truth_m), "legendgroup": kind, "marker": {"color": ink}}
        traces += [
            shared | {"y": means(score.expected[:, index]), "mode": "lines", "name": f"{kind}, expected"},
            shared | {"y": means(score.happened[:, index]), "mode": "markers", "name": f"{kind}, observed"},
        ]
    return _plot(traces, "share of held-out rows", tickformat=".1%", rangemode="tozero")


def _plot(traces: list[Trace], title: str, **axis: object) -> Plot:
    layout = {
        "height": 400,
        "margin": {"t": 20, "r": 10, "l": 64, "b": 120},
        "legend": {"orientation": "h", "y": -0.22, "yanchor": "top", "traceorder": "normal", "font": {"size": 11}},
        "xaxis": {"title": {"text": "true distance (m)", "standoff": 6}, "rangemode": "tozero"},
        "yaxis": {"title": {"text": title}, **axis},
    }
    return {"data": traces, "layout": layout}
