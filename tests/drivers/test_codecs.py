"""What holds for every protocol, then the particulars of the binary ones."""

import csv
import math
import pickle
import random
import subprocess
import sys
from pathlib import Path

import pytest

from fusion_drivers import METRES_PER, make_codec, protocols
from fusion_drivers.framing import with_sum
from fusion_drivers.registry import BUILT_IN, SCANNERS
from fusion_node.settings import Sensor, Settings, Zone, load_model, resolve

LINES = (Path(__file__).parent / "frames.csv").read_text().splitlines()
VECTORS = list(csv.DictReader(line for line in LINES if not line.startswith("#")))
RANGING = [name for name in BUILT_IN if name not in (*SCANNERS, "text_switch")]
every_protocol = pytest.mark.parametrize("protocol", RANGING)


def codec_for(protocol, **options):
    """A codec that is past its first line."""
    codec = make_codec(protocol, unit="cm" if protocol == "text" else None, **options)
    codec.feed(codec.encode(1.0))
    return codec


def outcomes(readings):
    return [reading.distance_m if reading.status == "ok" else reading.status for reading in readings]


def feed_in_pieces(codec, data, size):
    readings, at = [], 0
    while at < len(data):
        readings += codec.feed(data[at : (at := at + size())])
    return outcomes(readings)


def test_all_vectors_are_present():
    assert len(VECTORS) == 61


@pytest.mark.parametrize("vector", VECTORS, ids=lambda vector: vector["protocol"])
def test_vector_whole_bytewise_and_split_at_random(vector):
    rng, data = random.Random(1), bytes.fromhex(vector["hex"])
    for size in [lambda: len(data), lambda: 1, *[lambda: rng.randint(1, 12)] * 20]:
        got = feed_in_pieces(make_codec(vector["protocol"]), data, size)
        assert " ".join(map(str, got)) == vector["expected"]


@every_protocol
def test_what_is_encoded_is_decoded(protocol):
    codec = codec_for(protocol)
    step_m, far_m = METRES_PER[codec.unit], min(codec.max_m, 100)
    for share in range(2, 99):
        distance_m = codec.min_m + (far_m - codec.min_m) * share / 100
        assert outcomes(codec.feed(codec.encode(distance_m))) == [pytest.approx(distance_m, abs=min(step_m, 0.02))]
    for distance_m, status in [(-math.inf, "too_close"), (0, "too_close"), (-3, "too_close"), (math.inf, "no_target")]:
        assert outcomes(codec.feed(codec.encode(distance_m))) == [status]
    assert outcomes(codec.feed(codec.encode(math.nan))) == (["invalid"] if codec.encode(math.nan) else [])
    assert (codec.errors, codec.hint) == (0, None)


@every_protocol
def test_model_exists_and_claims_no_more_range_than_the_codec(protocol):
    codec = codec_for(protocol)
    assert load_model(codec.model).max_m <= codec.max_m


@every_protocol
def test_any_bytes_raise_nothing_keep_little_and_ignore_splits(protocol):
    rng, whole, split = random.Random(protocol), codec_for(protocol), codec_for(protocol)
    frames = [whole.encode(rng.uniform(0.5, 1.9)) for _ in range(20)]
    makers = [
        lambda: rng.randbytes(rng.randint(1, 600)),
        lambda: rng.choice(frames)[: rng.randint(1, 20)] * rng.randint(1, 40),
        lambda: bytes(rng.choices(b"".join(frames), k=40)),
        lambda: bytes(rng.choices(b"0123456789 .,:=-+\r\n\tcminfa()[]{}\xb2", k=60)),
        lambda: rng.choice(frames),
    ]
    data = b"".join(rng.choice(makers)() for _ in range(400))
    assert outcomes(whole.feed(data)) == feed_in_pieces(split, data, lambda: rng.randint(1, 50))
    for filler in (b"\0", b"9", b"\xff", frames[0][:1], frames[0][:2]):
        for _ in range(10):
            whole.feed(filler * 1000)
        assert len(pickle.dumps(vars(whole))) < 2500


@every_protocol
def test_recovers_97_percent_of_good_frames_when_3_percent_are_damaged(protocol):
    rng, codec = random.Random(protocol), codec_for(protocol)
    clean, good, recovered = codec_for(protocol), 0, 0
    for _ in range(5000):
        frame = bytearray(sent := clean.encode(rng.uniform(0.6, 1.9)))
        if damaged := rng.random() < 0.03:
            at = rng.randrange(len(frame))
            flipped = bytes([frame[at] ^ 1 << rng.randrange(8)])
            frame[at : at + 1] = rng.choice([b"", flipped, rng.randbytes(1) + frame[at : at + 1]])
        codec.request()
        readings = codec.feed(bytes(frame))
        good += not damaged
        recovered += not damaged and clean.feed(sent)[0] in readings
    assert recovered / good >= 0.97
    assert codec.errors > 0


@pytest.mark.parametrize("protocol", sorted({*RANGING} - {"us100"}))
def test_wrong_baud_earns_a_hint_until_readings_return(protocol):
    codec = codec_for(protocol)
    assert codec.feed(b"\x80\x00\xf8\r\n" * 5000) == []
    assert "baud" in codec.hint
    assert codec.feed(codec.encode(1.0) * 2)
    assert codec.hint is None


def test_lost_byte_costs_one_frame_and_counts_one_error():
    codec = make_codec("tfmini_plus")
    data = bytes.fromhex("5959EC0002142809E5 5959EC00142809E5 595928000214280921")
    assert (outcomes(codec.feed(data)), codec.errors) == ([2.36, 0.4], 1)


@pytest.mark.parametrize("protocol", ["a02yyuw", "aj_sr04m_sum_hl"])
def test_no_steady_distance_misleads_a_late_joiner(protocol):
    codec = make_codec(protocol)
    for millimetres in range(251, 4500):
        for joined in (1, 2, 3):
            codec.reset()
            assert outcomes(codec.feed((codec.encode(millimetres / 1000) * 4)[joined:])) == [millimetres / 1000] * 3


def test_near_and_empty_readings_are_reported_not_dropped():
    data = bytes.fromhex("FF06B6BB FF00E0DF FF0000FF")
    assert outcomes(make_codec("jsn_sr04t").feed(data)) == [1.718, "too_close", "no_target"]


@pytest.mark.parametrize("protocol", [name for name in BUILT_IN if name.startswith("tf")])
def test_benewake_codes_are_never_distances_and_saturation_is_never_clear(protocol):
    def status(count, strength):
        frame = with_sum(b"YY" + count.to_bytes(2, "little") + strength.to_bytes(2, "little") + b"\x08\x09")
        return make_codec(protocol, max_m=1000).feed(frame)[0].status

    assert {status(code, 500) for code in (32768, 65532, 65533, 65534)} == {"invalid"}
    assert status(65535, 10) in ("no_target", "invalid")
    assert {status(count, 65535) for count in (0, 200, 65535)} == {"invalid"}


def test_benewake_millimetre_and_timestamped_formats():
    frame = bytes.fromhex("5959CF000B23D00988")
    assert outcomes(make_codec("tfmini_s", unit="mm").feed(frame)) == [0.207]
    assert outcomes(make_codec("tfmini_s", unit="m").feed(frame)) == [2.07]  # the unit of its column in a log
    assert outcomes(make_codec("tf_luna", timestamped=True).feed(with_sum(frame[:6] + b"\1\2\3\4"))) == [2.07]


@pytest.mark.parametrize(
    ("protocol", "frame", "other"),
    [("aj_sr04m", "FF07A1A8", "aj_sr04m_sum_hl"), ("aj_sr04m_sum_hl", "FF07A1A7", "aj_sr04m")],
)
def test_wrong_checksum_rule_names_the_other(protocol, frame, other):
    codec = make_codec(protocol)
    assert codec.feed(bytes.fromhex(frame) * 100) == []
    assert f'protocol = "{other}"' in codec.hint


def test_us100_never_joins_halves_of_different_replies():
    codec, replies = (
        make_codec("us100"),
        [b"\x04", b"\x10\x04\x10", b"\x04\x10", b"\x09\x04\x10", b"\x04\x10", b"\x04\x10"],
    )
    got = [outcomes(codec.request() and codec.feed(reply)) for reply in replies]
    assert got == [[], [], [1.04], [], [], [1.04]]


def test_lightware_keeps_sign_and_point():
    data = b"\r\n-1.00\r\n-0.05\r\n045\r\n0.45\r\n160.00\r\n"
    assert outcomes(make_codec("lightware_ascii", max_m=200).feed(data)) == [
        "no_target",
        "too_close",
        0.45,
        "no_target",
    ]


def test_mavlink_ignores_other_messages_and_a_downward_sensor():
    ahead, down = make_codec("mavlink"), make_codec("mavlink", orientation=25)
    heartbeat = bytes.fromhex("FE09000101000000000002035104037DDD")
    data = (heartbeat + down.encode(9) + ahead.encode(0.4)) * 3
    assert (outcomes(ahead.feed(data)), outcomes(down.feed(data)), ahead.errors) == ([0.4] * 3, [9] * 3, 0)
    assert ahead.feed(down.encode(9) * 30) == []
    assert "orientation 25" in ahead.hint


@pytest.mark.parametrize("protocol", ["mavlink", "tofsense"])
def test_two_ids_on_a_link_are_never_one_sensor(protocol):
    near, far, either = make_codec(protocol, id=1), make_codec(protocol, id=2), make_codec(protocol)
    data = (near.encode(0.4) + far.encode(3)) * 30
    assert outcomes(near.feed(data)) == [0.4] * 30
    assert 3 not in outcomes(either.feed(data))
    assert either.feed(far.encode(3) * 100) == []
    assert "id 1" in either.hint and ("id 2" in either.hint or "and 2" in either.hint)


def test_tofsense_offers_the_other_good_status():
    codec = make_codec("tofsense_f")
    assert outcomes(codec.feed(make_codec("tofsense").encode(2) * 30)) == ["invalid"] * 30
    assert "good_status = 0" in codec.hint


@pytest.mark.parametrize(
    ("protocol", "options", "poll"),
    [
        ("jsn_sr04t", {}, None),
        ("jsn_sr04t", {"poll": True}, b"\x55"),
        ("aj_sr04m", {"poll": 1}, b"\x01"),
        ("lightware_ascii", {"poll": "D"}, b"D"),
        ("lightware_ascii", {"poll": False}, None),
        ("tofsense", {"poll": True}, bytes.fromhex("5710FFFF00FFFF63")),
    ],
)
def test_polls(protocol, options, poll):
    assert make_codec(protocol, **options).poll == poll


@pytest.mark.parametrize(
    ("protocol", "settings", "message"),
    [
        ("tfluna", {}, "did you mean 'tf_luna'"),
        ("text", {}, "no default unit"),
        ("text", {"unit": "feet"}, "unknown unit"),
        ("text", {"unit": "cm", "label": "a:b"}, "must start with a letter"),
        ("text_cm", {"unit": "mm"}, "is in cm"),
        ("tfmini", {"label": "front"}, "no labels"),
        ("jsn_sr04t", {"pol": True}, "did you mean 'poll'"),
        ("jsn_sr04t", {"poll": 256}, "options.poll"),
        ("tfmini", {"max_m": "far"}, "options.max_m"),
        ("tfmini", {"max_m": 0.1}, "less than max_m"),
    ],
)
def test_wrong_settings_are_named(protocol, settings, message):
    with pytest.raises(ValueError, match=message):
        make_codec(protocol, **settings)


def test_a_package_adds_a_protocol_by_entry_point(tmp_path, monkeypatch):
    (tmp_path / "acme_sonar.py").write_text(
        "from fusion_drivers import make_codec\n"
        "def build(*, far_m: float = 3): return make_codec('us100', max_m=far_m)\n"
    )
    (info := tmp_path / "acme-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: acme\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[fusion_drivers.protocols]\nacme = acme_sonar:build\nbroken = absent:x\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert "acme" in protocols()
    assert make_codec("acme", unit="cm", far_m=2).max_m == 2
    with pytest.raises(ValueError, match="could not be loaded"):
        make_codec("broken")


def test_codecs_import_nothing_heavy():
    heavy = "{'serial', 'asyncio', 'numpy', 'importlib.metadata', 'fusion_node'}"
    code = f"import sys, fusion_drivers; fusion_drivers.make_codec('tfmini'); print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize("differs", ["component", "system"])
def test_two_mavlink_senders_with_one_id_are_kept_apart(differs):
    near, far = (make_codec("mavlink", **{differs: number}) for number in (25, 26))
    data, either = (near.encode(0.4) + far.encode(3)) * 30, make_codec("mavlink", id=0)
    assert outcomes(far.feed(data)) == [3] * 30
    assert 3 not in outcomes(either.feed(data)) and f"{differs} 25" in either.hint and f"{differs} 26" in either.hint


def test_a_mavlink_sensor_that_cannot_see_the_stop_distance_is_refused():
    sender = make_codec("mavlink")
    sender.max_m = 0.3
    sensors = {"range": Sensor(zone="front", protocol="mavlink")}
    codec = resolve(Settings(zones={"front": Zone(stop_m=0.5)}, sensors=sensors)).codec("range")
    assert outcomes(codec.feed(sender.encode(math.inf))) == ["invalid"]
    assert "sees only to 0.3 m, short of the 0.5 m" in codec.hint


@pytest.mark.parametrize(
    ("status", "millimetres", "outcome"),
    [(2, 4100, "no_target"), (4, 0, "no_target"), (255, -10, "no_target"), (2, 400, "invalid"), (5, 4100, "invalid")],
)
def test_tofsense_flags_open_space_by_status(status, millimetres, outcome):
    frame = b"\x57\x00\xff" + bytes(5) + millimetres.to_bytes(3, "little", signed=True) + bytes([status, 1, 0, 0xFF])
    assert outcomes(make_codec("tofsense").feed(with_sum(frame))) == [outcome]


def test_the_a02yyuws_model_covers_its_smoothed_mode():
    assert load_model("a02yyuw").lag_s >= 0.3
