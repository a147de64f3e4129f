"""Captures and tables as they really come: cut short, garbled, and full of other things."""

import math

import pytest

from fusion_drivers import make_codec
from fusion_node.belief.learning.read import load_table
from fusion_node.support.errors import InputError
from tests.logs.conftest import EVERY_KIND

INF = math.inf


def values(rows):
    return [value for *_, value in rows]


@pytest.mark.parametrize(
    "form",
    [
        "[DBG] sonar={} rear=80 dir=None th=0-900",
        "\x1b[0;32mI (1234) sonar: distance: {}\x1b[0m",
        "[12:00:01][D][sensor:094]: 'Sonar': Sending state {} cm with 2 decimals of accuracy",
        "range: {}\tstatus: range valid\tpeak signal: 9.1",
    ],
)
def test_a_capture_reads_as_it_would_live(read, form):
    text = "".join(form.format(value) + "\n" for value in (150, 57, "nan", 20))
    assert values(read(text, 'unit = "cm"\nno_target = [nan]', rate=10)) == [1.5, 0.57, INF, 0.2]


def test_a_captures_statuses_count(read):
    text = "Distance: 300, Status: 0\nDistance: 200, Status: 0\nDistance: 1800, Status: 4\n"
    assert repr(values(read(text, 'unit = "mm"', rate=10))) == "[0.3, 0.2, nan]"
    assert values(read(text, 'unit = "mm"\noptions = { no_target_status = [4] }', rate=10)) == [0.3, 0.2, INF]


def test_a_table_with_settings_in_its_notes_is_no_capture(read):
    assert values(read("time,who,sonar,note\n" + "".join(f"{at},tof,2,gain=3\n" for at in range(9)))) == [2] * 9


def test_none_can_be_declared_open_space(read):
    text = "time,sonar\n0,2\n0.1,None\n0.2,nan\n0.3,error\n"
    assert repr(values(read(text, "no_target = [nan]"))) == "[2.0, inf, inf, nan]"


@pytest.mark.parametrize("good", ["sonar: 2\n", "2\n", "sonar: 2\nMeasuring again\n", "sonar: 2\nrear: 1\n"])
def test_unreadable_lines_take_their_time(read, good):
    bad = "?!#\n" * good.count("\n")
    assert read(good * 15 + bad * 30 + good * 15, rate=15)[-1][0] == pytest.approx(59 / 15)


def test_a_capture_that_ends_in_garbage_goes_stale(call, tmp_path):
    (tmp_path / "log.txt").write_text("distance: 2\n" * 45 + "?!\n" * 30)
    assert "stale" in call("replay", "log.txt", "--stop-m", 0.5, "--rate", 15).stdout


@pytest.mark.parametrize("first", ["07,508,505,1", "50,tof,1500,1490,1510,1", "of,1500,1490,1510,1"])
def test_a_first_row_cut_short_is_skipped(read, first):
    text = first + "\n" + "".join(f"{600_000 + 50 * at},tof,1500,1490,1510,1\n" for at in range(9))
    rows = read(text, 'unit = "mm"', columns=["3"], time="1", time_unit="ms")
    assert (rows[0], len(rows)) == ((600, "sonar", 1.5), 9)


@pytest.mark.parametrize("between", ["0.2,0.3,\n", "0.2,0.3\n", ""])
def test_two_stray_quotes_do_not_swallow_the_rows_between(read, between):
    with pytest.raises(InputError, match="line 3: a quote opens here"):
        read(f'time,sonar,note\n0,2,\n0.1,2,"wall ahead\n{between}0.3,2,gap of 12"\n0.4,2,\n')


def test_a_note_may_have_several_lines(read):
    assert len(read('time,sonar,note\n0,2,\n0.1,2,"wall ahead,\nthen a door, shut"\n0.2,2,\n0.3,2,\n')) == 4


@pytest.mark.parametrize("separator", ";\t")
def test_a_point_that_may_part_thousands_is_ambiguous(read, separator):
    text = "time_ms;sonar_mm\n0;2.500\n50;980\n".replace(";", separator)
    with pytest.raises(InputError, match=r"line 2: the point in '2\.500' may mark decimals or thousands"):
        read(text)
    assert values(read(text, decimal=",")) == [2.5, 0.98]
    assert values(read("time;sonar\n0.00;2.500\n0.05;1.980\n".replace(";", separator))) == [2.5, 1.98]


@pytest.mark.usefixtures("flags")
def test_counts_in_a_belief_table_are_never_misread(tmp_path):
    (path := tmp_path / "table.csv").write_text("colour;kind;count\nred;a;1.200\nblue;b;30\n")
    with pytest.raises(InputError, match=r"point in the weight '1\.200'"):
        load_table(path)
    path.write_text("colour,kind,n\nred,a,12\nblue,b,30\n")
    for observed in ([], ["colour"]):
        with pytest.raises(InputError, match="give --weight n"):
            load_table(path, observed, others=not observed)
    assert sorted(load_table(path, weight="n").weights) == [12, 30]
    assert "n" in load_table(path, ["n"]).domains


@pytest.mark.parametrize("stamps", [(122700, 122703, 122706), (122758, 122759, 122800)])
def test_times_of_day_without_colons_get_no_wrong_advice(read, stamps):
    text = "time,sonar\n" + "".join(f"{stamp},2\n" for stamp in stamps)
    with pytest.raises(InputError, match=f"hhmmss if {stamps[0]} is a time of day"):
        read(text)
    first_s, second_s, third_s = (row[0] for row in read(text, time_unit="hhmmss"))
    assert third_s - second_s == second_s - first_s and first_s // 60 == 12 * 60 + 27


def test_cliffs_and_bumpers_are_columns_or_fields(read):
    expected = [
        (0, "sonar", 2),
        (0, "bump", 0),
        (0, "edge", 0.05),
        (0.1, "sonar", 2),
        (0.1, "bump", 1),
        (0.1, "edge", INF),
    ]
    assert read("time,sonar,bump,edge_mm\n0,2,false,50\n0.1,2,1,inf\n", EVERY_KIND) == expected
    assert read("sonar:2 bump:off edge:5cm\nsonar:2 bump:1 edge:inf\n", EVERY_KIND, rate=10) == expected


def test_scans_are_rows_of_points_among_other_sensors(read):
    rows = [f"{at / 10},lidar,{angle},{at + 1}\n" for at in range(2) for angle in (-10, 0, 10)]
    text = "time,sensor,angle_deg,distance_m\n" + "".join([*rows[:3], "0.05,sonar,,2\n", *rows[3:]])
    (_, _, first), sonar, (time_s, name, second) = read(text, EVERY_KIND)
    assert (sonar, time_s, name) == ((0.05, "sonar", 2), 0.1, "lidar")
    assert (list(first.distances_m), list(second.distances_m)) == ([1] * 3, [2] * 3)
    assert first.angles_rad[2] == pytest.approx(math.radians(10))


@pytest.mark.parametrize("protocol", ["ld06", "ydlidar_x2", "tofsense_m"])
def test_what_decode_prints_reads_back_as_its_scans(read, call, tmp_path, protocol):
    codec = make_codec(protocol)
    (tmp_path / "capture.bin").write_bytes(codec.encode(1.5) * 5)
    text = call("decode", protocol, "capture.bin").stdout
    assert text.startswith("angle_deg,distance_m,status\n") and text.endswith(",ok\n")
    rows = read(text, EVERY_KIND, rate=10)
    assert sum(len(scan.angles_rad) for scan in values(rows)) == text.count("\n") - 1
    assert [row[0] for row in rows[:5]] == pytest.approx([0, 0.1, 0.2, 0.3, 0.4]) and len(rows) <= 6
    with pytest.raises(InputError, match='kind = "scan"'):
        read(text, rate=10)
