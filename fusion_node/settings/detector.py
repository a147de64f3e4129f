"""A [detectors.NAME] table: a classifier, or a learned model, that may stop a zone."""

from pathlib import Path
from typing import Annotated, Literal

import msgspec

from fusion_node.detectors import Classifier, Learned, inputs_of, learned_detector, read_learned
from fusion_node.settings.fields import Chance, Positive

Count = Annotated[int, msgspec.Meta(ge=0)]


class Confusion(msgspec.Struct, frozen=True, kw_only=True):
    """True and false positives and negatives, counted on test data."""

    tp: Count
    fp: Count
    tn: Count
    fn: Count


class Detector(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    zone: str
    topic: str | None = None
    column: str | None = None
    timeout_s: Positive = 1.0
    dont_know: Literal["stop", "go"] = "stop"

    # How far to trust it: ppv and npv, or a confusion matrix, or a file from `belief learn`.
    ppv: Chance | None = None
    npv: Chance | None = None
    confusion: Confusion | None = None
    model: str | None = None
    yes: str | None = None  # the values of the model's target that mean an obstacle, as a|b
    learned: Learned | None = None  # the model itself, which `resolve` fills in

    def __post_init__(self) -> None:
        ways = [self.ppv is not None or self.npv is not None, self.confusion is not None, self.model is not None]
        if sum(ways) != 1 or (self.ppv is None) != (self.npv is None):
            raise ValueError("give ppv and npv, or confusion = {tp, fp, tn, fn}, or a model: exactly one of the three")
        if self.model is not None:
            return
        if self.yes is not None or self.learned is not None:
            raise ValueError("yes belongs to a detector with a model")
        classifier = self.classifier()
        if classifier.no_below is None:
            raise ValueError(
                f"with an npv of {classifier.npv:.3g} this detector is too unreliable ever to say no; "
                "npv must be above 0.5"
            )
        if classifier.yes_above is None and self.dont_know == "go":
            raise ValueError(
                f'with a ppv of {classifier.ppv:.3g} this detector can never say yes, so with dont_know = "go" '
                "it would never stop the robot; ppv must be above 0.5"
            )

    def classifier(self) -> Classifier:
        """What turns this detector's scores into masses, in floats. Not for a learned detector."""
        if self.confusion is not None:
            exact = Classifier.from_confusion(**msgspec.structs.asdict(self.confusion))
            return Classifier(float(exact.ppv), float(exact.npv))
        assert self.ppv is not None and self.npv is not None
        return Classifier(float(self.ppv), float(self.npv))

    @property
    def variables(self) -> tuple[str, ...]:
        """The variables that a resolved learned detector observes. Empty for one that takes a score."""
        return () if self.learned is None else inputs_of(self.learned)

    def resolve(self, folder: Path) -> Detector:
        """This detector with any file it names read in, so that it stands alone."""
        if self.model is None:
            return self
        learned = self.learned or read_learned(folder / self.model)
        learned_detector(learned, self.yes)  # refuses a model that is unfit
        return msgspec.structs.replace(self, learned=learned)
