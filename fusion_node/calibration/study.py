"""A whole calibration: the model, its self-check and its advice, with the tables that the terminal and report share."""

from dataclasses import dataclass
from typing import Any

import msgspec

from fusion_node.calibration.advice import advise, objections
from fusion_node.calibration.check import KINDS, Score, check
from fusion_node.calibration.fit import Fit, Groups, fit, with_paths
from fusion_node.settings.model import Model
from fusion_node.support.errors import InputError

CHECK_HEADER = ("factory", "held out", *KINDS, "bits", "uncalibrated", "verdict")
CHECK_NOTE = (
    "Fitted on half of the rows and scored on the rest. Shares are observed (expected). "
    "Bits are the mean surprise at a reading: fewer is better."
)


@dataclass(frozen=True)
class Study:
    fit: Fit  # from all rows
    scores: dict[str, Score]
    advice: list[str]
    objections: dict[str, list[str]]  # of the groups that have any

    @property
    def verdict(self) -> str:
        """Whether to use the model, in one sentence."""
        if self.objections:
            name, causes = next(iter(self.objections.items()))
            more = f" (and {len(self.objections) - 1} more fall short)" if len(self.objections) > 1 else ""
            return f"Do not use this model yet (group {name!r}): {', and '.join(causes)}{more}."
        return "Use this model."

    def findings(self) -> list[tuple[str, str]]:
        model = self.fit.model
        timing = f"every {model.period_s:g} s" + (f", renewed after {model.refresh_s:g} s" if model.refresh_s else "")
        found = [
            ("span", f"{model.min_m:g} to {model.max_m:g} m"),
            ("readings", timing),
            ("lag", f"{model.lag_s:g} s" + ("" if self.fit.lag_known else " (assumed)")),
        ]
        if model.no_target_m:
            found.append(("no target", ", ".join(f"{code_m:g} m" for code_m in model.no_target_m)))
        if model.blind_reads_m:
            found.append(("dead zone", f"a nearer object can read up to {model.blind_reads_m:g} m"))
        if long_by := max((each.long_by for each in self.fit.traced.values()), default=0.0):
            found.append(("bias", f"reads {long_by:.0%} long, against odometry"))
        if self.fit.traced:
            unknown = "bias, " + "lag, " * (not self.fit.lag_known) + "span, dead zone and soft objects"
            found.append(("not learned", f"{unknown}: readings alone cannot show them, so they stay as assumed"))
        return [*found, ("factories", ", ".join(model.factories))]

    def check_rows(self) -> list[list[str]]:
        table = []
        for name in self.fit.rows:
            if (score := self.scores.get(name)) is None:
                table.append([name, *["-"] * (len(CHECK_HEADER) - 2), "too few rows"])
                continue
            shares = zip(score.happened.mean(axis=0), score.expected.mean(axis=0), strict=True)
            cells = [f"{happened:.1%} ({expected:.1%})" for happened, expected in shares]
            verdict = "not yet" if name in self.objections else "differs" if score.misfits else "fits"
            table.append(
                [name, str(len(score.truth_m)), *cells, f"{score.bits:.2f}", f"{score.base_bits:.2f}", verdict]
            )
        return table

    def as_json(self) -> bytes:
        def scored(score: Score) -> dict[str, Any]:
            shares = {"observed": score.happened * 1.0, "expected": score.expected}
            return {
                "rows": len(score.truth_m),
                **{key: dict(zip(KINDS, rows.mean(axis=0).tolist(), strict=True)) for key, rows in shares.items()},
                "bits": score.bits,
                "uncalibrated_bits": score.base_bits,
                "fits": not score.misfits,
            }

        held_out = {name: scored(score) for name, score in self.scores.items()}
        verdict = {"usable": not self.objections, "verdict": self.verdict}
        return msgspec.json.encode({**verdict, "model": self.fit.model, "held_out": held_out, "advice": self.advice})


def study(groups: Groups, base: Model, min_m: float | None = None, max_m: float | None = None) -> Study:
    groups = with_paths(groups, base, min_m, max_m)
    whole = fit(groups, base=base, min_m=min_m, max_m=max_m)
    try:
        scores = check(fit(groups, base=base, min_m=min_m, max_m=max_m, hold_out=True), base)
    except InputError:  # half of the rows are too few to learn from, and the table says so
        scores = {}
    against = {name: found for name in whole.rows if (found := objections(whole, name, scores.get(name)))}
    return Study(whole, scores, advise(whole, scores), against)
