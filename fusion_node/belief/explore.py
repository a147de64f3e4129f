"""The page behind `belief explore`: one file that needs no network. The sweep is worked out here, in fractions."""

import json
from fractions import Fraction
from pathlib import Path

from fusion_node.belief.classifier import Classifier
from fusion_node.belief.yesno import ABOVE_HALF
from fusion_node.support.chances import Number, chance

TENTHS = [Fraction(tenth, 10) for tenth in range(11)]


def explorer_page(classifier: Classifier, score: Number | str) -> str:
    """HTML whose sliders start at these values."""
    data = {
        "start": {"score": chance(score, "score"), "ppv": classifier.ppv, "npv": classifier.npv},
        "aboveHalf": ABOVE_HALF,
        "sweep": [{"reliability": each, "rows": _rows(Classifier(each, each))} for each in TENTHS],
    }
    template = Path(__file__).with_suffix(".html").read_text(encoding="utf-8")
    return template.replace("/*DATA*/ null", json.dumps(data, default=float))


def _rows(classifier: Classifier) -> list[dict[str, object]]:
    masses = {score: classifier.masses(score) for score in TENTHS}
    return [{"score": score, **each._asdict(), "decision": each.decide()} for score, each in masses.items()]
