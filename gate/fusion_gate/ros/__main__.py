"""Limit velocity commands in ROS 2 to what a fusion-node finds safe: from cmd_vel_smoothed to cmd_vel."""

import argparse
import sys

from fusion_gate.broker import with_url
from fusion_gate.errors import InputError
from fusion_gate.gate import Gate
from fusion_gate.settings import Settings, read_settings

NO_ROS = "source your ROS 2 installation, and use its Python or an environment made with --system-site-packages"


def _parser() -> argparse.ArgumentParser:
    epilog = "ROS's own arguments come last, as in: --ros-args -r cmd_vel_smoothed:=cmd_vel_nav -p use_sim_time:=true"
    parser = argparse.ArgumentParser(prog="fusion-gate-ros", description=__doc__, epilog=epilog)
    parser.add_argument("settings", nargs="?", help="the node's settings file, for its broker, name and sensors")
    parser.add_argument("--url", help="the broker; by default mqtt://127.0.0.1")
    parser.add_argument("--name", help="the node's name; by default robot")
    parser.add_argument(
        "--sensor",
        action="append",
        default=[],
        metavar="NAME[=TOPIC]",
        help='forward a Range or LaserScan topic to this sensor; by default each that has topic = "gate", by its name',
    )
    parser.add_argument(
        "--timeout-s", type=float, default=0.25, metavar="S", help="how long a command lasts; by default 0.25"
    )
    parser.add_argument("--ignore-stamps", action="store_true", help="take readings as fresh, whatever their stamps")
    return parser


def _run(options: argparse.Namespace, ros_args: list[str]) -> None:
    if not 0 < options.timeout_s <= 10:
        raise InputError("--timeout-s must be above 0, and at most 10")
    settings = read_settings(options.settings) if options.settings else Settings()
    gate = Gate(with_url(settings.mqtt, options.url), options.name or settings.node.name)
    sensors = {name: name for name, sensor in settings.sensors.items() if sensor.topic == "gate"}
    for name, _, topic in (each.replace(":=", "=").partition("=") for each in options.sensor):
        if options.settings and name not in sensors:
            raise InputError(f'{options.settings}: it has no sensor {name!r} with topic = "gate"')
        sensors[name] = topic or name
    try:
        from fusion_gate.ros.node import run
    except ImportError as error:
        raise InputError(f"cannot import {error.name or error}: {NO_ROS}") from None
    run(gate, sensors, options.timeout_s, not options.ignore_stamps, ros_args)


def main() -> None:
    words = sys.argv[1:]
    ours = words.index("--ros-args") if "--ros-args" in words else len(words)
    try:
        _run(_parser().parse_args(words[:ours]), words[ours:])
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)


if __name__ == "__main__":
    main()
