"""A learned model and its file.

A set of values is a bit mask over the variable's domain. A model is a root, the joint mass of the observed variables,
and Cano conditionals that lead from it to the target. Under the exact rule there are no conditionals: the root has
the target as one more column.
"""

import math
from pathlib import Path
from typing import Annotated, Final, Literal

import msgspec

from fusion_node.belief.learning.cells import MAX_VALUES, whole
from fusion_node.support.errors import InputError

Rule = Literal["exact", "bounded", "safe", "cover"]
Weight = Annotated[float, msgspec.Meta(gt=0, le=1e300)]

FORMAT: Final = "fusion-node belief model"
VERSION = 1
MAX_ROWS = 200_000  # distinct rows of a root
MAX_TARGET_VALUES = 16
MAX_BYTES = 64_000_000


class Conditional(msgspec.Struct, frozen=True, kw_only=True):
    """A probability over maps. A map gives each joint value of the parents (the last varies fastest) a child set."""

    child: str
    parents: tuple[str, ...]
    maps: tuple[tuple[int, ...], ...]
    weights: tuple[Weight, ...]
    quality: float  # the paper's q
    gap: float | None = None  # how much more the best fit might score; None if no bound was sought


class LearnedModel(msgspec.Struct, frozen=True, kw_only=True):
    format: Literal["fusion-node belief model"] = FORMAT
    version: int = VERSION
    source: str = "TABLE"  # the table and the options that read it, as typed after `belief learn`
    rule: Rule
    target: str
    observed: tuple[str, ...]
    edges: tuple[tuple[str, str], ...] = ()  # the polytree whose independences it assumes, if any
    domains: dict[str, tuple[str, ...]]
    cells: tuple[tuple[int, ...], ...]  # the root's rows, in the order of `root_variables`
    weights: tuple[Weight, ...]
    conditionals: tuple[Conditional, ...] = ()

    def __post_init__(self) -> None:
        if not all(0 < len(set(values)) == len(values) <= MAX_VALUES for values in self.domains.values()):
            raise ValueError(f"a variable must have 1 to {MAX_VALUES} different values")
        known = list(self.root_variables)
        for conditional in self.conditionals:
            if not set(conditional.parents) <= set(known):
                raise ValueError(f"the conditional of {conditional.child!r} comes before its parents")
            known.append(conditional.child)
        if known[-1:] != [self.target] or sorted(known) != sorted(self.domains):
            raise ValueError("its variables do not lead from the observed ones to the target")
        _check_rows(self.cells, self.weights, [whole(self.domains[name]) for name in self.root_variables])
        for conditional in self.conditionals:
            width = math.prod(len(self.domains[name]) for name in conditional.parents)
            if not conditional.maps or len(conditional.maps[0]) != width:
                raise ValueError(f"the maps of {conditional.child!r} do not fit its parents")
            _check_rows(conditional.maps, conditional.weights, [whole(self.domains[conditional.child])] * width)

    @property
    def root_variables(self) -> tuple[str, ...]:
        return (*self.observed, self.target) if self.rule == "exact" else self.observed

    @property
    def quality(self) -> float:
        """The paper's q, of the worst conditional. The exact rule widens no row, so its q is 1."""
        return min((conditional.quality for conditional in self.conditionals), default=1.0)

    @property
    def gap(self) -> float | None:
        """The widest of the conditionals' gaps. 0 means that each is proved the best of its rule."""
        gaps = [conditional.gap for conditional in self.conditionals]
        return None if None in gaps else max((gap or 0.0 for gap in gaps), default=0.0)

    @property
    def caveat(self) -> str | None:
        """Why this model may claim more than its table does. None if it cannot."""
        if self.rule == "cover":
            return "the cover rule can claim more than the table does once something is observed"
        if self.edges:
            return "a polytree can claim more than the table does, unless the table has its independences exactly"
        return None


def _check_rows(rows: tuple[tuple[int, ...], ...], weights: tuple[float, ...], wholes: list[int]) -> None:
    if not 0 < len(rows) == len(weights) or any(len(row) != len(wholes) for row in rows):
        raise ValueError("its rows and weights do not match")
    for column, most in zip(zip(*rows, strict=True), wholes, strict=True):
        if min(column) < 1 or max(column) > most:
            raise ValueError("a set of values is empty or outside its variable's domain")


class _Header(msgspec.Struct):
    format: Literal["fusion-node belief model"]
    version: int


def load_model(path: str | Path) -> LearnedModel:
    """Read a file that `belief learn` wrote."""
    path = Path(path)
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path}: larger than the limit of {MAX_BYTES // 1_000_000} MB for a model")
        text = path.read_text(encoding="utf-8-sig")
        if (version := msgspec.json.decode(text, type=_Header).version) != VERSION:
            raise InputError(f"{path}: a model of version {version}, and this fusion-node reads version {VERSION}")
        return msgspec.json.decode(text, type=LearnedModel)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{path}: not a model from `fusion-node belief learn`: {error}") from None


def encode_model(model: LearnedModel) -> bytes:
    """The model's file: JSON with a line for each field."""
    lines = [
        b'"%s": %s' % (name.encode(), msgspec.json.encode(getattr(model, name))) for name in model.__struct_fields__
    ]
    return b"{\n" + b",\n".join(lines) + b"\n}\n"


def is_model(path: Path) -> bool:
    """Whether the file opens as a model does. A model may have any name, and so may a table."""
    with path.open("rb") as file:
        head = file.read(200)
    return path.suffix.lower() == ".json" or (b"{" in head[:8] and b'"format"' in head)
