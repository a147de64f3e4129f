"""What valid settings mean, and where they are risky."""

import itertools
from collections.abc import Iterator

from fusion_node.settings.setup import Setup

SHOWN_MAPPINGS = 16
DEAD_ZONE_MARGIN_M = 0.1


def describe(setup: Setup, zone: str) -> Iterator[str]:
    settings, table = setup.settings, setup.settings.zones[zone]
    at_speed = f", {setup.top_stop_m(zone):.2f} m at {settings.speed.max_m_s:g} m/s" if settings.speed else ""
    yield f"zone {zone}: stops at {table.stop_m:g} m{at_speed}"
    if settings.speed and setup.counts_either_way:
        yield "  no zone has a heading_deg, so this one counts the robot's speed either way, forwards or backwards"
    for name, sensor in settings.sensors.items():
        if sensor.zone != zone and not sensor.all_round:
            continue
        model, (min_m, max_m) = setup.models[name], setup.span_m(name)
        pace = f"every {model.period_s:g} s, stale after {setup.timeout_s(name):g} s"
        if sensor.kind == "bumper":
            yield f"  bumper {name}: pressed unless it reads {sensor.released:g}, {pace}"
        elif sensor.kind == "cliff":
            yield f"  cliff sensor {name}: the floor reads {sensor.floor_m:g} m, {pace}"
        else:
            yield f"  sensor {name}: {min_m:g} to {max_m:g} m, {pace}. {model.description}"
    for name, detector in settings.detectors.items():
        if detector.zone == zone:
            yield f"  detector {name}: stale after {detector.timeout_s:g} s"
    if settings.robot or not settings.ranges_of(zone):
        return
    lots, count = setup.lots(settings.ranges_of(zone)), setup.mapping_count(zone)
    yield f"  {count} mapping{'s' if count > 1 else ''}:"
    mappings = itertools.product(*(setup.models[lot[0]].factories for lot in lots))
    for mapping in itertools.islice(mappings, SHOWN_MAPPINGS):
        yield "    " + ", ".join(f"{'+'.join(lot)} = {factory}" for lot, factory in zip(lots, mapping, strict=True))
    if count > SHOWN_MAPPINGS:
        yield f"    and {count - SHOWN_MAPPINGS} more"


def warnings(setup: Setup) -> Iterator[str]:
    for name, sensor in setup.settings.sensors.items():
        stop_m, model, (min_m, _) = setup.settings.zones[sensor.zone].stop_m, setup.models[name], setup.span_m(name)
        misreads = model.blind_reads_m + sensor.offset_m > stop_m
        if (
            sensor.kind == "range"
            and not setup.settings.robot
            and stop_m < (2 * min_m if misreads else min_m) + DEAD_ZONE_MARGIN_M
        ):
            yield (
                f"zones.{sensor.zone}.stop_m ({stop_m:g} m) is near the dead zone of {name!r} (under {min_m:g} m), "
                f"where an object can read as {'farther away' if misreads else 'open space'}; "
                "raise stop_m, recess the sensor or add another"
            )
        if setup.timeout_s(name) < 2 * model.period_s:
            yield f"sensors.{name}.timeout_s is under two of its model's periods ({model.period_s:g} s): expect `stale`"
