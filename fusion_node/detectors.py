"""What a detector's output means: a score or an observation becomes masses on yes, no and don't know."""

from collections.abc import Callable
from typing import NamedTuple

from fusion_node.belief.classifier import YesNo
from fusion_node.settings.detector import Detector

Observation = dict[str, str | list[str]]


class Opinion(NamedTuple):
    masses: YesNo
    unseen: str | None = None  # why a learned detector has never seen these values, if it has not


Interpreter = Callable[[float | Observation], Opinion | None]  # None for a value that this detector cannot give


def interpreter(detector: Detector) -> Interpreter:
    if detector.learned is None:
        classifier = detector.classifier()
        return lambda score: (
            None if isinstance(score, dict) or not 0 <= score <= 1 else Opinion(classifier.masses(float(score)))
        )

    from fusion_node.belief.learning.detector import LearnedDetector

    model = LearnedDetector(detector.learned, detector.yes)
    return lambda seen: Opinion(model.masses(seen), model.problem(seen)) if isinstance(seen, dict) else None
