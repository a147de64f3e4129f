"""Protocols by name. Another package adds one with an entry point in the group `fusion_drivers.protocols`.

A protocol is any callable that returns a Codec. Its keyword parameters are its options, checked against their
annotations. It is given a sensor's own settings, such as `unit`, only if it has parameters of those names.
"""

import inspect
from collections.abc import Callable, Mapping, Sequence
from difflib import get_close_matches
from functools import partial
from typing import TYPE_CHECKING

from fusion_drivers.benewake import LIDARS, Benewake
from fusion_drivers.codec import Codec
from fusion_drivers.grids import TextGrid, TofSenseM
from fusion_drivers.lasers import LightWare, TofSense
from fusion_drivers.lidars import LD06, RPLIDARS, YDLIDARS, Ldrobot, Rplidar, Ydlidar
from fusion_drivers.mavlink import Mavlink
from fusion_drivers.reading import METRES_PER
from fusion_drivers.text import SKETCHES, Switch, Text
from fusion_drivers.ultrasonic import MAXSONARS, SONARS, FfSonar, GapLines, MaxBotix, Us100

if TYPE_CHECKING:
    from importlib.metadata import EntryPoints

Protocol = Callable[..., Codec]

GRIDS: dict[str, Protocol] = {"tofsense_m": TofSenseM, "text_grid": TextGrid}
SCANNERS: dict[str, Protocol] = {
    **dict.fromkeys(("ld06", "ld19"), partial(Ldrobot, LD06)),
    **{lidar.model: partial(Rplidar, lidar) for lidar in RPLIDARS},
    **{lidar.model: partial(Ydlidar, lidar) for lidar in YDLIDARS},
    **GRIDS,
}
BUILT_IN: dict[str, Protocol] = {
    **{name: partial(Text, sketch) for name, sketch in SKETCHES.items()},
    **{lidar.model: partial(Benewake, lidar) for lidar in LIDARS},
    **{name: partial(FfSonar, sonar) for name, sonar in SONARS.items()},
    "aj_sr04m_text": GapLines,
    **{sonar.model: partial(MaxBotix, sonar) for sonar in MAXSONARS},
    "us100": Us100,
    "tofsense": partial(TofSense, "tofsense", good_status=0, no_target_status=(2, 4, 12, 255), max_m=8),
    "tofsense_f": partial(TofSense, "tofsense_f", good_status=1, max_m=15),
    "lightware_ascii": LightWare,
    "mavlink": Mavlink,
    "text_switch": Switch,
    **SCANNERS,
}


def protocols() -> list[str]:
    return [*BUILT_IN, *sorted(_plugins().names - BUILT_IN.keys())]


def make_codec(
    protocol: str,
    /,
    *,
    unit: str | None = None,
    label: str | None = None,
    no_target: Sequence[float] = (),
    mount: Mapping[str, object] = {},
    **options: object,
) -> Codec:
    """A fresh codec. A ValueError says which setting is wrong.

    `unit` and `no_target` also describe a sensor's column in a log, so a protocol that fixes its own ignores them.
    `mount` says how a scanning sensor sits: `z_m`, `pitch_deg`, `upside_down` and `fov_deg`.
    """
    build = BUILT_IN.get(protocol) or _load_plugin(protocol)
    parameters = inspect.signature(build, eval_str=True).parameters
    if unit is not None and unit not in METRES_PER:
        raise ValueError(_unknown("unit", unit, list(METRES_PER)))
    if label is not None and "label" not in parameters:
        raise ValueError(f"protocol {protocol!r} has no labels")
    shared = {"unit": unit, "label": label, "no_target": tuple(no_target) or None, **mount}
    settings: dict[str, object] = {
        key: value for key, value in shared.items() if value is not None and key in parameters
    }
    known = [key for key in parameters if key not in shared]
    for key, value in options.items():
        if key not in known:
            raise ValueError(_unknown(f"{protocol} option", key, known))
        settings[key] = _checked(key, value, parameters[key])
    return build(**settings)


def _checked(key: str, value: object, parameter: inspect.Parameter) -> object:
    import msgspec

    try:
        return value if parameter.annotation is parameter.empty else msgspec.convert(value, parameter.annotation)
    except msgspec.ValidationError as error:
        raise ValueError(f"options.{key}: {error}") from None


def _plugins() -> EntryPoints:
    from importlib.metadata import entry_points  # slow, and built-in protocols never need it

    return entry_points(group="fusion_drivers.protocols")


def _load_plugin(protocol: str) -> Protocol:
    for entry in _plugins().select(name=protocol):
        try:
            build: Protocol = entry.load()
        except Exception as error:
            raise ValueError(f"protocol {protocol!r} could not be loaded from {entry.value}: {error}") from error
        return build
    raise ValueError(_unknown("protocol", protocol, protocols()))


def _unknown(what: str, name: str, known: list[str]) -> str:
    if nearest := get_close_matches(name.lower(), known, n=1):
        return f"unknown {what} {name!r}; did you mean {nearest[0]!r}?"
    return f"unknown {what} {name!r}; " + (f"choose from {', '.join(known)}" if known else "there are none")
