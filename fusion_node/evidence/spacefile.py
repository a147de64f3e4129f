"""Space files: TOML with hypotheses, observations, a prior, and either mappings or sets. Decimals are read exactly."""

from pathlib import Path
from typing import Literal

import msgspec

from fusion_node.evidence.space import GeneralizedSpace
from fusion_node.support.chances import Number
from fusion_node.support.errors import InputError, unknown
from fusion_node.support.tomlfile import read_toml

Typed = int | float | str


class SpaceFile(msgspec.Struct, kw_only=True):
    format: Literal[1] = 1
    description: str = ""
    hypotheses: list[Typed]
    observations: list[Typed]
    prior: dict[str, Typed]
    mappings: dict[str, dict[str, list[Typed]]] = {}
    sets: dict[str, list[list[Typed]]] = {}


def find_space(path: Path) -> Path:
    """`path` itself, unless it is a bare name that no file has: then the shipped space of that name."""
    if path.is_file() or path.suffix or len(path.parts) != 1:
        return path
    package = Path(__file__).parents[1]
    folder = (package if (package / "config").is_dir() else package.parent) / "config" / "spaces"  # wheel, or checkout
    shipped = {file.stem: file for file in sorted(folder.glob("*.toml"))}
    if path.name not in shipped:
        raise InputError(f"{path}: no such file, and an {unknown('shipped space', path.name, shipped)}")
    return shipped[path.name]


def load_space(path: str | Path) -> tuple[GeneralizedSpace, dict[str, Number]]:
    """The space that a file describes, and its prior, in fractions."""
    file = read_toml(Path(path), SpaceFile)
    names = _text(file.hypotheses), _text(file.observations)
    try:
        if bool(file.mappings) == bool(file.sets):
            raise InputError("give either [mappings.NAME] tables or one [sets] table")
        if file.sets:
            space = GeneralizedSpace.from_sets(*names, {h: map(_text, each) for h, each in file.sets.items()})
        else:
            mappings = {name: {h: _text(row) for h, row in each.items()} for name, each in file.mappings.items()}
            space = GeneralizedSpace(*names, mappings)
        return space, space.check_prior({name: str(value) for name, value in file.prior.items()})
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _text(values: list[Typed]) -> list[str]:
    """As typed, so that 0.1 becomes 1/10 and not the nearest float."""
    return list(map(str, values))
