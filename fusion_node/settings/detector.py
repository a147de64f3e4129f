"""A [detectors.NAME] table."""

from pathlib import Path

import msgspec

from fusion_node.settings.fields import Chance, Positive


class Detector(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    zone: str
    topic: str | None = None
    column: str | None = None
    timeout_s: Positive = 1.0
    ppv: Chance | None = None
    npv: Chance | None = None
    model: str | None = None  # a file from `belief learn`, in place of ppv and npv

    def resolve(self, folder: Path) -> "Detector":
        """This detector with any file it names read in, so that it stands alone."""
        return self
