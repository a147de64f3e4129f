"""Lidars and grids: against their makers' examples, an independent parser, and real captures."""

import math
import pickle
import random
import statistics
import struct

import lds2d
import pytest

from fusion_drivers import Scan, make_codec
from fusion_drivers.framing import with_sum
from fusion_drivers.registry import GRIDS, SCANNERS
from fusion_drivers.scan import MAX_POINTS
from fusion_node.settings import load_model

PEERS = {
    "ld06": "LDROBOT-LD06",
    "rplidar_a1": "RPLIDAR-A1",
    "rplidar_c1": "RPLIDAR-C1",
    "ydlidar_x2": "YDLIDAR-X2",
    "ydlidar_x4": "YDLIDAR-X4",
}
every_scanner = pytest.mark.parametrize("protocol", SCANNERS)
every_lidar = pytest.mark.parametrize("protocol", PEERS)


def started(protocol, **settings):
    codec = make_codec(protocol, **settings)
    codec.feed(b"\n" if protocol == "text_grid" else b"")
    return codec


def scans(codec, data, size=None):
    readings, at = [], 0
    while at < len(data):
        readings += codec.feed(data[at : (at := at + (size() if size else len(data)))])
    return [reading.scan for reading in readings + codec.flush()]


def points(found):
    return [(math.degrees(a), d) for scan in found for a, d in zip(scan.angles_rad, scan.distances_m, strict=True)]


def room(codec):
    """A room 6 m by 4, with the sensor off centre."""
    return [
        min((4 if cos > 0 else 2) / max(abs(cos), 1e-9), (1 if sin > 0 else 3) / max(abs(sin), 1e-9))
        for cos, sin in ((math.cos(each.angle_rad), math.sin(each.angle_rad)) for each in codec.directions())
    ]


def by_peer(protocol, data):
    """Clockwise degrees and whole millimetres."""

    class Capture:
        rest = data

        def read(self, size):
            if not self.rest:
                raise EOFError
            piece, self.rest = self.rest[:size], self.rest[size:]
            return piece

        def write(self, _):
            pass

    found = []
    with pytest.raises(EOFError):
        for point in lds2d.Lidar.open(PEERS[protocol], transport=Capture()).points():
            found.append((point.angle_deg, point.dist_mm))
    return found


def assert_agree(ours, theirs):
    assert len(ours) == len(theirs) > 300
    for (angle_deg, distance_m), (clockwise_deg, millimetres) in zip(ours, theirs, strict=True):
        if math.isfinite(distance_m):
            assert distance_m == pytest.approx(millimetres / 1000, abs=0.001)
            assert abs(math.remainder(angle_deg + clockwise_deg, 360)) < 0.03
        else:
            assert millimetres <= 20


def test_a_real_ld06_whole_and_at_random_splits(data):
    capture, codec, rng = (data / "scans/ld06.bin").read_bytes(), make_codec("ld06"), random.Random(1)
    turns = scans(codec, capture)
    found = points(turns)
    assert (codec.frames, len(found)) == (863, 10_356)
    assert statistics.median(distance_m for _, distance_m in found) == pytest.approx(1.892)
    assert [distance_m for _, distance_m in found[:3]] == pytest.approx([5.088, 5.026, 4.714])
    assert found[0][0] == pytest.approx(360 - 311.06)
    assert all(445 <= len(turn.angles_rad) <= 460 and abs(turn.duration_s - 0.1) < 0.003 for turn in turns[1:-1])
    for most in (1, 7, 100, 5000):
        assert scans(make_codec("ld06"), capture, lambda: rng.randint(1, most)) == turns  # noqa: B023
    assert_agree(found, by_peer("ld06", capture))


def test_a_real_tofsense_m_whole_and_at_random_splits(data):
    frame, rng = (data / "scans/tofsense-m.bin").read_bytes(), random.Random(1)
    assert make_codec("tofsense_m").depths_m(frame)[:3] == [1.128, 1.278, math.inf]
    (scan,) = scans(make_codec("tofsense_m", id=0), frame)
    assert len(scan.distances_m) == 8 and scan.distances_m[0] == pytest.approx(1.128 / math.cos(scan.angles_rad[0]))
    assert scan.angles_rad[0] == pytest.approx(math.radians(45 * 7 / 16))
    for _ in range(20):
        assert scans(make_codec("tofsense_m"), b"\x57\x01" + frame * 2, lambda: rng.randint(1, 90)) == [scan] * 2


@every_lidar
def test_an_independent_parser_reads_the_same_points(protocol):
    codec = make_codec(protocol)
    stream = getattr(codec, "DESCRIPTOR", b"") + codec.encode_scan(room(codec)) * 2
    assert_agree(points(scans(codec, stream)), by_peer(protocol, stream))
    assert codec.errors == 0


def test_ydlidars_own_worked_example():
    counts = [4000] * 39 + [32000 - 1]
    words = [0x55AA, 0x2800, 0x6FE5, 0x79BD, 0, *counts]
    for word in list(words):
        words[4] ^= word
    found = points(scans(make_codec("ydlidar_x4"), struct.pack("<45H", *words)))
    assert [*found[0], *found[-1]] == pytest.approx([360 - 217.0178, 1.0, 360 - 235.6326, 8.0], abs=0.005)


@every_lidar
@pytest.mark.parametrize("upside_down", [False, True])
def test_each_turn_comes_at_once_with_a_thin_leg_where_it_stood(protocol, upside_down):
    codec = make_codec(protocol, mount={"upside_down": upside_down})
    distances_m, directions = room(codec), codec.directions()
    leg = min(range(len(directions)), key=lambda index: abs(directions[index].angle_rad - 0.5))
    distances_m[leg] = 0.3
    for _ in range(3):
        (reading,) = codec.feed(codec.encode_scan(distances_m))
        found = points([reading.scan])
        assert len(found) == len(directions) and reading.scan.duration_s == pytest.approx(codec.period_s, rel=0.01)
        assert min(found, key=lambda point: point[1]) == pytest.approx((math.degrees(0.5), 0.3), abs=0.8)
        assert reading.distance_m == pytest.approx(0.3)
    assert (directions[9].angle_rad < directions[8].angle_rad) != upside_down  # clockwise


@every_scanner
def test_no_return_is_no_target_and_the_model_fits(protocol):
    codec = started(protocol)
    assert {distance_m for _, distance_m in points(scans(codec, codec.encode(math.inf)))} == {math.inf}
    model = load_model(codec.model)
    assert model.max_m == codec.max_m and model.period_s == pytest.approx(codec.period_s, rel=0.02)


@pytest.mark.parametrize("protocol", [*SCANNERS, "text_switch"])
def test_any_bytes_raise_nothing_keep_little_and_ignore_splits(protocol):
    rng, whole, split = random.Random(protocol), started(protocol), started(protocol)
    sent = whole.encode(1.3)
    makers = [
        lambda: rng.randbytes(rng.randint(1, 600)),
        lambda: sent[(at := rng.randrange(len(sent))) : at + rng.randint(1, 200)] * rng.randint(1, 9),
        lambda: bytes(rng.choices(sent, k=100)),
        lambda: bytes(rng.choices(b"0123456789 .,:=-+\r\n\tinfa[]{}", k=200)),
        lambda: sent,
    ]
    stream = b"".join(rng.choice(makers)() for _ in range(150))
    assert (found := scans(whole, stream)) == scans(split, stream, lambda: rng.randint(1, 50)) and len(found) > 5
    for filler in (b"\0" * 200, b"9," * 100, sent[:2] * 100, sent[:200]):
        whole.feed(filler * 400)
        assert len(pickle.dumps(vars(whole))) < 20 * MAX_POINTS


@every_lidar
def test_damage_costs_few_points_and_invents_few(protocol):
    rng, codec = random.Random(protocol), make_codec(protocol)
    sent = codec.encode_scan(room(codec))
    true = {(round(angle_deg, 2), distance_m) for angle_deg, distance_m in points(scans(make_codec(protocol), sent))}
    stream = bytearray(sent * 30)
    for _ in range(30):
        at = rng.randrange(len(stream))
        stream[at : at + 1] = rng.choice([b"", rng.randbytes(1), rng.randbytes(2)])
    found = [(round(angle_deg, 2), distance_m) for angle_deg, distance_m in points(scans(codec, bytes(stream)))]
    assert len(found) > 0.88 * 30 * len(true) and codec.errors
    assert sum(point not in true for point in found) <= (30 if "rplidar" in protocol else 0)  # it has no checksum


@pytest.mark.parametrize("joined", range(1, 5))
def test_an_rplidar_joined_inside_a_point_is_never_misread_at_a_steady_distance(joined):
    for count in range(1030, 1030 + 512, 3):
        codec = make_codec("rplidar_c1")
        found = points(scans(codec, codec.encode(count / 4000)[joined:400]))
        assert {round(distance_m * 4000) for _, distance_m in found} == {count}


@every_scanner
def test_noise_is_no_scan(protocol):
    codec = make_codec(protocol)
    assert scans(codec, random.Random(1).randbytes(60_000)) == [] and codec.hint


@pytest.mark.parametrize("frames", [slice(0, 47), slice(-94, None)])
def test_a_lidar_that_does_not_turn_gives_no_scan_and_says_so(frames):
    codec = make_codec("ld06")
    turn = codec.encode(2)
    assert codec.feed((turn[frames] + turn[:47]) * 700) == []
    assert "does not turn" in codec.hint
    assert codec.feed(turn * 2) and codec.hint is None


def test_a_scan_has_a_limit():
    with pytest.raises(ValueError, match="limit is 8,192"):
        Scan([0] * 8193, [1] * 8193)


def seen(codec, z_m, wall_m, box=(0, 0)):
    """Along each ray: the floor, a wall across the way, and on the left a box, given its distance and height."""
    distances_m = []
    for angle_rad, elevation_rad in codec.directions():
        ahead, up = math.cos(angle_rad) * math.cos(elevation_rad), math.sin(elevation_rad)
        hits_m = [wall_m / ahead, z_m / -up if up < 0 else math.inf]
        if box[0] and angle_rad > 0 and z_m + box[0] / ahead * up < box[1]:
            hits_m.append(box[0] / ahead)
        distances_m.append(min(hits_m))
    (scan,) = scans(codec, codec.encode_scan(distances_m))
    return [d * math.cos(a) for a, d in sorted(zip(scan.angles_rad, scan.distances_m, strict=True), reverse=True)]


@pytest.mark.parametrize("protocol", GRIDS)
@pytest.mark.parametrize("mount", [{}, {"pitch_deg": -15}, {"pitch_deg": 10}, {"upside_down": True}])
@pytest.mark.parametrize("z_m", [0.04, 0.08, 0.12])
def test_a_grids_floor_is_no_obstacle_but_what_stands_on_it_is(protocol, mount, z_m):
    codec = started(protocol, mount={"z_m": z_m} | mount)
    assert seen(codec, z_m, math.inf) == [math.inf] * 8
    assert seen(codec, z_m, 1.0) == pytest.approx([1.0] * 8, abs=0.01)
    assert seen(codec, z_m, 1.0, box=(0.4, 0.08)) == pytest.approx([0.4] * 4 + [1.0] * 4, abs=0.01)


@pytest.mark.parametrize(
    ("line", "settings"),
    [
        ("500,inf,inf,inf,", {}),
        ("\t500\t8190\tnan\t8190", {"no_target": [8190, math.nan]}),
        ("I (12) main: [500, inf, inf, inf]", {}),
        ('{"grid": [500, inf, inf, inf]}', {"label": "grid"}),
        ("inf inf inf 500", {"mirrored": True}),
    ],
)
def test_ways_to_print_a_line_of_values(line, settings):
    codec = make_codec("text_grid", rows=1, columns=4, mount={"fov_deg": 40}, **settings)
    found = sorted(points(scans(codec, f"\nbumper:0\n{line}\n".encode())))
    assert [value for point in found for value in point] == pytest.approx(
        [-15, math.inf, -5, math.inf, 5, math.inf, 15, 0.5 / math.cos(math.radians(15))]
    )


def test_a_line_that_has_lost_a_value_is_no_grid():
    codec = make_codec("text_grid")
    assert codec.feed((b"900," * 63 + b"\n") * 20) == []
    assert "63 values, not 8 rows of 8" in codec.hint


def test_a_grid_whose_zones_fail_is_not_open_space():
    codec = make_codec("tofsense_m")
    frame = with_sum(make_codec("tofsense_m", good_status=0).encode(1)[:-1])
    assert {reading.status for reading in codec.feed(frame * 30)} == {"invalid"}
    assert "good_status = 0" in codec.hint
