"""Real sensors facing a wall, as bytes through the serial path, with stop_m 0.75.

Recordings by Wuihee Yap (github.com/wuihee/cycling-safety-analysis, MIT licence).
"""

import time

import pytest

from fusion_node import Pipeline
from fusion_node.settings import codec_of, load_setup
from tests.brokers import wait_for

SENSORS = {  # the period, the wire format as its maker gives it, and the settings
    "a02yyuw": (0.1, lambda mm: bytes([255, mm >> 8, mm & 255, (255 + (mm >> 8) + mm) & 255]), 'protocol = "a02yyuw"'),
    "lidar-lite-v4": (0.023, lambda mm: b"%d\r\n" % mm, 'unit = "mm"\nno_target = [0, -1]'),
}
INDOORS = ["1-0", "1-5", "2-0", "2-5", "3-0", "3-5", "4-0"]


def frames(data, sensor, place, distance):
    rows = (data / "wall" / sensor / place / f"{distance}.txt").read_text().splitlines()
    return [SENSORS[sensor][1](max(int(row.split()[1]), 0)) for row in rows if row.strip()]


def config(path, sensor, port, head="", more=""):
    zone = '[zones.front]\nstop_m = 0.75\n[sensors.sonar]\nzone = "front"'
    path.write_text(f'{head}\n{zone}\nport = "{port}"\n{SENSORS[sensor][2]}\n{more}')
    return path


@pytest.mark.parametrize("combination", ["same-mapping", "per-toss"])
@pytest.mark.parametrize(
    ("sensor", "model"),
    [("a02yyuw", ""), ("lidar-lite-v4", "max_m = 10"), ("lidar-lite-v4", 'model = "lidar_lite_v4"')],
)
def test_every_wall_on_virtual_time(data, tmp_path, combination, sensor, model):
    setup = load_setup(config(tmp_path / "a.toml", sensor, "unopened", f'[node]\ncombination = "{combination}"', model))

    def gos(place, distance):
        codec, pipeline, period_s = codec_of(setup.settings.sensors["sonar"]), Pipeline(setup), SENSORS[sensor][0]
        return [
            pipeline.update("sonar", index * period_s, reading.distance_m).go
            for index, frame in enumerate(frames(data, sensor, place, distance))
            for reading in codec.feed(frame)
        ]

    for place in ("indoors", "outdoors"):
        near = gos(place, "0-5")
        assert len(near) > 50 and not any(near)
    for distance in INDOORS:
        after_start = gos("indoors", distance)[round(0.5 / SENSORS[sensor][0]) :]
        assert sum(after_start) > 0.99 * len(after_start) > 50, distance


@pytest.mark.slow
def test_a_wall_in_real_time(data, bench):
    wire, listener = bench.wire("lidar"), bench.listener
    head = f'[mqtt]\nurl = "{bench.broker.url}"'
    bench.node(config(bench.folder / "a.toml", "lidar-lite-v4", wire.path, head, "timeout_s = 3"))
    listener.online()

    def play(distance):
        before = len(listener.decisions())
        for frame in frames(data, "lidar-lite-v4", "indoors", distance)[:60]:
            wire.write(frame)
            time.sleep(0.023)
        return [decision["go"] for decision in listener.decisions()[before:]]

    near, far = play("0-5"), play("2-0")
    assert len(near) > 20 and not any(near) and all(far[-10:])
    wait_for(lambda: listener.sensor()["readings"] >= 119)  # the first line after opening may be partial
