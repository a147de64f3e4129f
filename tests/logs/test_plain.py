"""One set of readings in many spellings, and the spellings that must be refused."""

import math

import pytest

from fusion_node.logs.read import LogOptions, read_columns
from fusion_node.support.errors import InputError

READINGS = [(0.0, "sonar", 2.0), (0.05, "sonar", 1.25), (0.1, "sonar", 0.57)]
CLEAN = "time_s,sonar\n0,2\n0.05,1.25\n0.1,0.57\n"
LIDAR = '[sensors.lidar]\nzone = "front"\n'
REAR = '[zones.rear]\nstop_m = 0.3\n[sensors.back]\nzone = "rear"\n'

SPELLINGS = {
    "clean": CLEAN,
    "mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": "# Time (s)   Sonar (cm)\n0  200\n0.05  125\n0.1  57\n",
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": 'time_s,sonar\n0,2\n"0,05","1,25"\n"0,1","0,57"\n',
    "thousands points": "time_s;sonar_mm\n0;2.000\n0,05;1.250\n0,1;570\n",
    "thousands commas": 'time_s,sonar_mm\n0,"2,000"\n0.05,"1,250"\n0.1,570\n',
    "titles": "Run 7\nsensor,sonar\nrate,20\n\n" + CLEAN.replace("\n0.1", "\n,\n\n0.1"),
    "units in the header": "Time (ms), SONAR [cm],note\n0,200,a\n50,125,\n100,57\n",
    "a row of units": "time,sonar\nms,mm\n0,2000\n50,1250\n100,570\n",
    "units in cells": "time,sonar\n0 ms,200 cm\n50 ms,1250mm\n0.1 s,57 cm\n",
    "a column of units": "time_s,sensor,value,unit\n0,sonar,2,m\n0.05,sonar,125,cm\n0.1,sonar,570,mm\n",
    "long": "time_s,sensor,distance_m\n0,sonar,2\n0.05,Sonar ,1.25\n0.1,sonar,0.57\n",
    "long without a header": "0,sonar,2\n0.05,sonar,1.25\n0.1,sonar,0.57\n",
    "no header": CLEAN.partition("\n")[2],
    "a plain name": "millis,distance_cm\n0,200\n50,125\n100,57\n",
    "an index": ",time_s,sonar\n0,0,2\n1,0.05,1.25\n2,0.1,0.57\n",
    "serial monitor": "00:00:00.000 -> Distance: 200 cm\n"
    "00:00:00.050 -> Distance: 125 cm\n00:00:00.100 -> Distance: 57 cm\n",
    "serial monitor, bare": "00:00:00.000 -> 2\n00:00:00.050 -> 1.25\n00:00:00.100 -> 0.57\n",
    "serial monitor, a table": "00:00:00.000 -> n,sonar_cm\n"
    "00:00:00.000 -> 1,200\n00:00:00.050 -> 2,125\n00:00:00.100 -> 3,57\n",
    "labels": "millis:0,sonar:2,temp:20\nmillis:50,sonar:1.25,temp:20\nmillis:100,sonar:0.57,temp:21\n",
}
PUTTY = "=~=~=~=~=~=~=~=~=~=~=~= PuTTY log 2024.03.15 16:44:12 =~=~=~=~=~=~=~=~=~=~=~=\r\n"


@pytest.mark.parametrize("name", SPELLINGS)
def test_spellings(read, name):
    assert read(SPELLINGS[name]) == READINGS
    assert read.log.notes() == []


@pytest.mark.parametrize(
    "line", ["{}", "Ping: {}cm", "{} cm", "Distance (cm) = {}", '{{"sonar": {}}}', "Distance {} cm"]
)
def test_putty_captures(read, line):
    text = PUTTY + "Starting up\r\n" + "".join(line.format(value) + "\r\n" for value in (200, 125, 57))
    assert read(text, 'unit = "cm"', rate=20) == READINGS


def test_a_capture_means_what_it_would_live(read):
    text = "Distance: 200\nDistance: out of range\nDistance: 65535\nDistance: 0\nDistance: 1,5\nDistance: 57\n"
    values = [value for *_, value in read(text, 'unit = "cm"\nno_target = [0]', rate=10)]
    assert repr(values) == "[2.0, nan, nan, inf, 0.57]"
    assert read.log.skipped.count == 1


def test_labels_on_lines_of_their_own_share_a_turn(read):
    rows = read("sonar: 2\nlidar: 1\nsonar: 3\nlidar: 4\n", LIDAR, rate=10)
    assert rows == [(0, "sonar", 2), (0, "lidar", 1), (0.1, "sonar", 3), (0.1, "lidar", 4)]


def test_rep_117_and_empty_cells(read):
    rows = read("t,sonar,lidar\n0,inf,\n0.1,,-inf\n0.2,NaN,NA\n", LIDAR)
    assert repr(rows) == "[(0.0, 'sonar', inf), (0.1, 'lidar', -inf), (0.2, 'sonar', nan)]"


@pytest.mark.parametrize(
    ("title", "settings", "options", "distance_m"),
    [
        ("sonar", "", {}, 3),
        ("sonar", 'unit = "cm"', {}, 0.03),
        ("sonar", 'unit = "cm"', {"unit": "mm"}, 0.003),
        ("sonar_mm", 'unit = "m"', {"unit": "cm"}, 0.003),
        ("sonar (ft)", "", {}, 0.9144),
        ("Echo_In", 'column = "echo"', {}, 0.0762),
        ("mm_front", 'column = "mm_front"\nunit = "cm"', {}, 0.003),
    ],
)
def test_whose_word_on_the_unit_counts(read, title, settings, options, distance_m):
    assert read(f"time_s,{title}\n0,3\n", settings, **options)[0][2] == pytest.approx(distance_m)


def test_a_name_that_ends_like_a_unit(read):
    assert read("time_s,us_m\n0,3\n", '[sensors.us_m]\nzone = "front"\nunit = "cm"') == [(0, "us_m", 0.03)]


def test_codes_follow_the_sensors_unit(read):
    """400 is this sensor's code in centimetres. In millimetres it is a wall."""
    rows = read("time_s,sonar_mm\n0,400\n1,4000\n2,0\n", 'unit = "cm"\nno_target = [400, 0]')
    assert [value for *_, value in rows] == [0.4, math.inf, math.inf]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("time_s,sonar\n0,200\n0.1,30\n0.2,3\n", "too far to be metres; give --unit"),
        ("time_s,sonar (yd)\n0,1\n", "'yd' is not a unit of distance"),
        ("time_s,sonar\n0,900 us\n1,800 us\n", "'us' is not a unit of distance"),
        ("time,sonar\n0,2\n50,2\n100,2\n", "give --time-unit with one of s, ms"),
        ("sonar\n2\n2\n", "give --rate"),
        ("time_s,sonar_cm,sonar_mm\n0,1,10\n", "may mean 'sonar_cm' .* and 'sonar_mm'"),
        ("time_s,sonra\n0,1\n", "'sonar' among .*'sonra'.*--column"),
        ("12:00:00 505 7\n12:00:01 506 7\n", "--column"),
        ("status: 255\nstatus: 255\n", "--column"),
        ('time_s,sonar_mm\n0,"1,234"\n', "line 2: .*--decimal"),
        ("time_s,sonar_cm\n0,30\n1,30\ntime_s,sonar_mm\n2,300\n3,300\n4,300\n", "line 4: a second header"),
        ("time_s,sonar\n0,2\n0.2,2\n0.1,2\n", "line 4: time runs backwards.*--allow-backwards"),
        ("time_s,sonar\n", "no readings"),
        (CLEAN.encode("utf-16"), "--encoding"),
    ],
)
def test_ambiguity_names_cause_and_cure(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


def test_the_cures(read):
    assert read(CLEAN.encode("utf-16"), encoding="utf-16") == READINGS
    assert read('time_s,sonar_mm\n0,"1,234"\n', decimal=".") == [(0, "sonar", 1.234)]
    assert read("a,b\n0,200\n50,125\n100,57\n", time="a", time_unit="ms", columns=["2"], unit="cm") == READINGS


def test_skipped_lines_are_counted_and_shown(read):
    text = CLEAN.replace("0.05,", "\xff\x00boot\n0.01,2,5\n0.02,2.o\n0.05,") + "Total,3.82\n"
    assert read(text.encode("latin-1")) == READINGS
    assert [line.partition(":")[0] for line in read.log.skipped.first] == ["line 3", "line 4", "line 5", "line 8"]
    assert read.log.notes()[0].startswith("4 lines skipped")


def test_rows_of_other_sensors_are_reported(read):
    assert read("time_s,sensor,distance_m\n0,sonar,2\n0,side,0.1\n") == [(0, "sonar", 2)]
    assert "'side' (1)" in read.log.notes()[0]


def test_speed_scores_and_truth_come_before_the_readings_of_their_row(read):
    more = '[speed]\nmax_m_s = 1\nbrake_m_s2 = 2\n[detectors.person]\nzone = "front"\nppv = 0.9\nnpv = 0.9\n'
    rows = read("time_s,sonar_cm,person,Speed (km/h),truth\n0,200,0.25,3.6,201\n1,,oops,,\n", more)
    assert rows[:4] == [(0, "truth front", 2.01), (0, "speed", 1), (0, "person", 0.25), (0, "sonar", 2)]
    assert repr(rows[4:]) == "[(1.0, 'person', nan)]"
    long = read("time_s,sensor,value\n0,speed,0.5\n0,person,0.25\n0,sonar,2\n", more)
    assert long == [(0, "speed", 0.5), (0, "person", 0.25), (0, "sonar", 2)]


def test_truth_per_zone(read):
    def truths(text, **options):
        return [row[1:] for row in read(text, REAR, **options) if row[1].startswith("truth")]

    both = [("truth front", 2.1), ("truth rear", 1.1)]
    assert truths("time_s,sonar,back,truth_front_m,truth_rear_m\n0,2,1,2.1,1.1\n") == both
    assert truths("time_s,sensor,distance_m,tape\n0,sonar,2,2.1\n0,back,1,1.1\n", truths=["tape"]) == both
    assert sorted(truths("time_s,sonar,back,tape\n0,2,1,2.1\n", truths=["front=tape", "rear=110cm"])) == both
    with pytest.raises(InputError, match="for which zone"):
        truths("time_s,sonar,back,tape\n0,2,1,2.1\n", truths=["tape"])


def test_columns_without_settings(tmp_path):
    path = tmp_path / "long.csv"
    path.write_text("time_s,sensor,distance_cm,tape_m\n0,a,200,2.1\n0,b,50,2.1\n0.1,a,0,2.2\n")
    columns = read_columns(path, LogOptions(columns=["a"], truths=["tape"], no_target=[0]))
    assert [list(column) for column in columns[:3]] == [[0, 0.1], [2, math.inf], [2.1, 2.2]]
    with pytest.raises(InputError, match="holds the sensors a, b"):
        read_columns(path, LogOptions(columns=["distance"]))


@pytest.mark.parametrize("titles", ["echo_time_us,millis", "time_us,millis", "time_of_flight_us,timestamp_ms"])
def test_an_echos_duration_is_not_the_time(read, titles):
    rows = "".join(f"{11600 + index % 3},{50 * index},2\n" for index in range(9))
    assert [time_s for time_s, *_ in read(f"{titles},sonar\n{rows}")] == [index / 20 for index in range(9)]


def test_a_long_table_keeps_apart_sensors_whose_names_are_alike(read):
    more = '[sensors.s1_1]\nzone = "front"\n[sensors.s11]\nzone = "front"\n'
    assert read("time_s,sensor,distance_m\n0,s1_1,2\n0,s11,0.3\n", more) == [(0, "s1_1", 2), (0, "s11", 0.3)]


def test_a_long_table_with_swapped_names(read):
    rows = read("time_s,sensor,distance_m\n0,sonar,2\n0,lidar,0.3\n", f'column = "lidar"\n{LIDAR}column = "sonar"\n')
    assert rows == [(0, "lidar", 2), (0, "sonar", 0.3)]


@pytest.mark.parametrize("tail", ["\0" * 5000, "1e300,2\n"], ids=["zeros after a power cut", "a damaged stamp"])
def test_a_damaged_end_is_skipped(read, tail):
    assert read(CLEAN + tail) == READINGS
    assert read.log.skipped.count == 1


def test_readings_are_not_their_own_truth(read):
    with pytest.raises(InputError, match="cannot be both"):
        read(CLEAN, truths=["sonar"])
