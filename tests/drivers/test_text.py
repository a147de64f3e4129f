"""Lines as sketches really print them."""

import math

import pytest

from fusion_drivers import make_codec


def read(codec, *lines):
    readings = codec.feed("".join(f"\r\n{line}" for line in lines).encode() + b"\r\n")
    return [reading.distance_m if reading.status == "ok" else reading.status for reading in readings]


def text(**settings):
    return make_codec("text", **{"unit": "cm"} | settings)


@pytest.mark.parametrize(
    "line",
    [
        *["123", " 123.00 ", "+123", "123cm", "123 CM", "123 centimeters", "123,", "48in, 123cm", "cm: 123"],
        *["Distance: 123", "Distance: 123 cm", "distance = 123 cm.", "Distance 123", "Ping: 123cm", "front:123"],
        *["Distance (cm): 123", "Distance in cm: 123", "distance_cm=123", "Distance[cm]:\t123", ">front:123"],
        *["Measuring... Distance: 123", '{"distance": 123, "temp": 20}', "Distance: 123 cm, 48 in"],
        *[
            "Distance: 123 cm, Temp: 23 C",
            "Temp: 23.5 °C | Distance: 123",
            "t=4000 d=123",
            "Echo: 7170 us Distance: 123 cm",
        ],
    ],
)
def test_ways_to_print_one_distance(line):
    assert read(text(), line) == [1.23]


@pytest.mark.parametrize(
    "line",
    [
        *["ready v2", "HC-SR04 test", "Version 2", "Baud: 9600", "status: 255", "Error: 500", "Temp: 23 C", "\0\0433"],
        *["rst:0x1 (POWERON_RESET),boot:0x13", "load:0x3fff0030,len:1184", "ets Jun  8 2016 00:22:57", "192.168.1.20"],
        *["1_0", "1e3", "0x59", "12-3", "1.2.3", "١٢٣", "Distance: 7170 us", "Distance (us): 7170", "9" * 1100],
        *["0,55 cm", "Distance: 12,5", "1 234 cm", "4000,123", "front:12,rear:300"],
    ],
)
def test_what_is_no_distance_never_becomes_one_and_earns_a_hint(line):
    codec = text()
    assert read(codec, *[line] * 40) == []
    assert codec.hint


def test_a_banner_with_a_length_is_no_reading_and_costs_little():
    assert read(text(), "Max range: 400 cm", "57", "57", "57") == [0.57, 0.57]


def test_a_run_of_bare_nans_is_a_failed_sensor_but_one_is_nothing():
    assert read(text(), "57", "nan", "57", "nan", "NaN", "nan") == [0.57, 0.57, "invalid", "invalid"]
    assert read(text(label="front"), *["nan"] * 5) == []


@pytest.mark.parametrize("lines", [["us1:57,us2:300"], ["us2: 300 cm", "US1: 57 cm"], ["us1 57"]])
def test_a_sensors_name_serves_as_its_label(lines):
    codec = text()
    codec.introduce(["us1"], others=["us1", "us2"])
    assert set(read(codec, *lines * 5)) == {0.57}


def test_another_sensors_name_is_never_read_and_a_banner_sets_no_label():
    codec = text()
    codec.introduce(["range"], others=["front"])
    assert read(codec, *["front:300"] * 20) == [] and codec.hint
    assert read(codec, "Range 2", *["57"] * 5)[-3:] == [0.57] * 3


def test_an_unusual_label_is_read_once_it_recurs():
    assert read(text(), *["Abstand: 57 cm"] * 4) == [0.57, 0.57]


@pytest.mark.parametrize(
    ("line", "status"),
    [
        *[(word, "no_target") for word in ("inf", "+Inf", "INFINITY", "Distance: inf cm")],
        *[(word, "too_close") for word in ("-inf", "-Infinity", "0", "0.00", "-1", "-0.4")],
        *[(word, "invalid") for word in ("invalid", "ovf", "Distance: NaN", "Out of range", "65535", "8190 TIMEOUT")],
        ("4294967295", "invalid"),
    ],
)
def test_special_values(line, status):
    assert read(text(), line) == [status]


def test_zero_is_no_target_only_when_declared():
    codec = text()
    read(codec, "0")
    assert "no_target = [0]" in codec.hint
    assert read(text(no_target=[0, -1], invalid=999), "0.0", "-1", "-2", "999") == [
        "no_target",
        "no_target",
        "too_close",
        "invalid",
    ]


@pytest.mark.parametrize("line", ["300 mm", "Distance (mm): 300", "distance_mm=300", "3 m", "9 ft", "12 inches"])
def test_a_contradicting_unit_is_invalid_and_explained(line):
    codec = text()
    assert read(codec, line) == ["invalid"]
    assert 'but unit = "cm"' in codec.hint
    assert (read(codec, "30 cm", "30 cm")[-1], codec.hint) == (0.3, None)


@pytest.mark.parametrize(
    "lines",
    [
        ["front:12,rear:30"],
        ["Front: 12 cm\tRear: 30 cm"],
        ["front=12 rear=30 battery=11.8"],
        ["front:12", "rear:30"],
        ["front_left:99;front:12;rear_cm:30"],
    ],
)
def test_labels_share_a_port(lines):
    front, rear = text(label="front"), text(label="Rear")
    assert (read(front, *lines * 99), read(rear, *lines * 99)) == ([0.12] * 99, [0.3] * 99)
    assert front.errors == rear.errors == 0


def test_labels_with_numbers_and_spaces():
    assert read(text(label="Sensor 2"), "Sensor 1: 12\tSensor 2: 30") == [0.3]


def test_a_label_that_never_comes_is_explained():
    codec = text(label="frnt")
    assert read(codec, *["front:12"] * 99) == []
    assert "'frnt'" in codec.hint


def test_two_unchosen_labels_stop_the_readings_even_if_one_falls_silent():
    codec = text()
    assert 3 not in read(codec, *["front:12", "rear:300"] * 10, *["rear:300"] * 99)
    assert "set `label`" in codec.hint


def test_field_picks_by_position():
    assert read(text(field=2), "4000,123,7", "4050 57", "4100") == [1.23, 0.57]


@pytest.mark.parametrize(
    "settings", [{"label": "front"}, {"field": 3}, {"no_target": [8190], "unit": "mm"}, {"unit": "m"}]
)
def test_encoding_follows_the_settings(settings):
    codec = text(**settings)
    lines = [codec.encode(distance_m).decode().strip() for distance_m in (1.23, math.inf, -math.inf, math.nan)]
    assert read(codec, *lines) == [1.23, "no_target", "too_close", "invalid"]


def test_partial_first_line_is_dropped_after_every_reset():
    codec = text()
    for _ in range(2):
        assert codec.feed(b"23\r\n123\r\n9") == [(1.23,)]
        codec.reset()


def test_the_end_of_an_overlong_line_is_no_reading():
    codec = text()
    assert codec.feed(b"\n" + b"x" * 1100) + codec.feed(b"433\n57\n") == [(0.57,)]


@pytest.mark.parametrize(
    "line",
    [
        "[DBG] front=150 rear=80 dir=None th=0-900",
        "DEBUG mode=auto t=12:00:01 front=150 rgb=1,2,3 (ok)",
        "state: turning left, front: 150 cm, wifi_status: 3",
        "front=150 OK",
        "I (1234) main: front: 150",
        "\x1b[0;32mI (1234) front: 150 cm\x1b[0m",
        "[front] distance: 150",
        "[12:00:01][D][main:042]: front=150",
        "\x1b[0;36m[D][sensor:094]: 'Front': Sending state 150.00000 cm with 2 decimals of accuracy\x1b[0m",
        "[D][sensor:094]: 'Front': Sending state 150.00000  with 2 decimals of accuracy",
        "[D][sensor:129]: 'Front' >> 150.0 cm",
        "rear=80 status=4 front=150 status=0",
        "status=0 front=150 status=4 rear=80",
        "front=150 rear=80 front_status=0 rear_status=4",
    ],
)
def test_other_fields_and_a_loggers_prefix_do_not_matter(line):
    assert read(text(label="front"), line) == [1.5]


@pytest.mark.parametrize(
    "line", ["front: 1,5 m", "front: 1 500", "front: ready", "Init: front 400 ok!", "\0x=1 front=5"]
)
def test_what_only_looks_like_the_labels_value_is_not_read(line):
    assert read(text(label="front"), *[line] * 5) == []


def test_esphome_gives_each_measurement_once():
    remark = "[D][ultrasonic.sensor:040]: 'Hall' - Got distance: 1.23 m"
    state = "[D][sensor:094]: 'Hall': Sending state 1.23000 m with 2 decimals of accuracy"
    codec = text(unit="m")
    assert (read(codec, *[remark, state] * 10), codec.errors) == ([1.23] * 8, 0)


@pytest.mark.parametrize("form", ["I (12) {}: distance: {}", "[{}] {}", "sensor: {} distance: {}"])
def test_two_sensors_that_differ_only_in_their_tag_are_never_one(form):
    lines = [form.format("left", 12), form.format("right", 300)] * 10
    codec = text()
    assert 3 not in read(codec, *lines) and "set `label`" in codec.hint
    assert read(text(label="right"), *lines) == [3] * 10


@pytest.mark.parametrize(
    ("line", "settings", "outcome"),
    [
        ("range: 900\tstatus: range valid\tpeak signal: 9.1\tambient: 0.2", {}, 0.9),
        ("range: 900\tstatus: signal fail\tpeak signal: 0.1", {}, "invalid"),
        ("Distance: 1800, Status: 0", {}, 1.8),
        ("Distance: 1800, Status: 4", {}, "invalid"),
        ("Range Status: 2 Distance(mm): 1800", {}, "invalid"),
        ('{"distance": 1800, "status": "error"}', {}, "invalid"),
        ("Distance: 1800 mm (timeout)", {"label": "distance"}, "invalid"),
        ("Distance: 1800, Status: 9", {"good_status": [5, 9]}, 1.8),
        ("Distance: 1800, Status: 0", {"good_status": 5}, "invalid"),
        ("Distance: 1800, Status: Signal Fail", {"no_target_status": [2, "signal fail"]}, "no_target"),
        ("Distance: 8190, Status: 4", {"no_target": [8190]}, "no_target"),
        ("Distance: 8190, Status: 5", {"no_target": [8190]}, "invalid"),
    ],
)
def test_a_status_that_is_not_known_to_be_good_is_never_a_distance(line, settings, outcome):
    assert read(text(unit="mm", **settings), line) == [outcome]


def test_nan_and_none_can_be_declared_open_space_but_a_failure_stays_one():
    lines = ["nan", "None", "nan cm", "error", "8190 TIMEOUT"]
    assert read(text(no_target=[math.nan]), *lines) == ["no_target"] * 3 + ["invalid"] * 2
    assert read(text(), *lines) == ["invalid"] * 4


def test_a_bumper_and_a_cliff_sensor_share_a_line():
    lines = [f"front: 52 cm, floor: 4 cm, bump: {state}, status: 0" for state in ("0", "1", "released", "TRUE", "nan")]
    assert read(make_codec("text_switch", label="bump"), *lines) == [0, 1, 0, 1, "invalid"]
    assert read(text(label="floor"), *lines) == [0.04] * 5
    assert read(make_codec("text_switch", field=3), "52,4,0", "52,4,1") == [0, 1]


def test_a_bumper_whose_name_is_not_on_the_line_takes_no_distance_for_its_state():
    codec = make_codec("text_switch")
    codec.introduce(["bumper"], others=[])
    assert read(codec, *["distance: 0, bump: 1"] * 10) == [] and "set `label`" in codec.hint
