"""What a detector's output means: a score or an observation becomes masses on yes, no and don't know.

The settings, the core and the node reach belief functions only through this module. To them a learned model is plain
data, and the code that understands it is loaded only for a robot that has one.
"""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import msgspec

from fusion_node.belief.classifier import Classifier as Classifier
from fusion_node.belief.conflict import TotalConflictError as TotalConflictError
from fusion_node.belief.yesno import YesNo as YesNo
from fusion_node.support.errors import InputError

if TYPE_CHECKING:
    from fusion_node.belief.learning.detector import LearnedDetector

Observation = dict[str, str | list[str]]
Learned = dict[str, Any]  # a learned model, as its JSON file has it


class Trust(Protocol):
    """How far to trust a detector, as its settings say."""

    @property
    def learned(self) -> Learned | None: ...
    @property
    def yes(self) -> str | None: ...
    def classifier(self) -> Classifier: ...


class Opinion(NamedTuple):
    masses: YesNo
    unseen: str | None = None  # why a learned detector has never seen these values, if it has not


Interpreter = Callable[[float | Observation], Opinion | None]  # None for a value that this detector cannot give


def interpreter(detector: Trust) -> Interpreter:
    if detector.learned is None:
        classifier = detector.classifier()
        return lambda score: (
            None if isinstance(score, dict) or not 0 <= score <= 1 else Opinion(classifier.masses(float(score)))
        )
    model = learned_detector(detector.learned, detector.yes)
    return lambda seen: Opinion(model.masses(seen), model.problem(seen)) if isinstance(seen, dict) else None


def observation(message: Mapping[str, object]) -> Observation:
    """A decoded JSON object with every value as text, as events and recordings keep it."""

    def text(value: object) -> str:
        return value if isinstance(value, str) else json.dumps(value, default=str)

    return {name: list(map(text, each)) if isinstance(each, list) else text(each) for name, each in message.items()}


def read_learned(path: Path) -> Learned:
    from fusion_node.belief.learning.model import encode_model, load_model

    return msgspec.json.decode(encode_model(load_model(path)), type=Learned)


def learned_detector(learned: Learned, yes: str | None) -> LearnedDetector:
    """InputError for a model that is damaged, can claim more than its table does, or can never say no."""
    from fusion_node.belief.learning.detector import LearnedDetector
    from fusion_node.belief.learning.model import LearnedModel

    try:
        return LearnedDetector(msgspec.convert(learned, LearnedModel), yes)
    except msgspec.ValidationError as error:
        raise InputError(f"not a model from `fusion-node belief learn`: {error}") from None


def inputs_of(learned: Learned) -> tuple[str, ...]:
    """The variables that a learned model observes."""
    return tuple(learned["observed"])
