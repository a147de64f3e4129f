from itertools import pairwise

import pytest

from fusion_node.logs.read import LogOptions, read_columns

NOON_S = 1_710_504_000  # 2024-03-15 12:00 UTC


def times(read, stamps, title="time", **options):
    return [row[0] for row in read(f"{title};sonar\n" + "".join(f"{stamp};2\n" for stamp in stamps), **options)]


@pytest.mark.parametrize(
    ("stamps", "first_s"),
    [
        (["1710504000.0", "1710504000.25"], NOON_S),
        (["1710504000000", "1710504000250"], NOON_S),
        (["1710504000000000000", "1710504000250000000"], NOON_S),
        (["2024-03-15T12:00:00Z", "2024-03-15T12:00:00.25Z"], NOON_S),
        (["2024-03-15 17:30:00+05:30", "2024-03-15 08:00:00.250-0400"], NOON_S),
        (["15.03.2024 12:00:00,00", "15.03.2024 12:00:00,25"], NOON_S),
        (["3/15/2024 12:00:00 PM", "3/15/2024 12:00:00.25 PM"], NOON_S),
        (["15 Mar 2024 12:00:00", "15 Mar 2024 12:00:00.25"], NOON_S),
        (["[12:00:00.000]", "[12:00:00.250]"], 43_200),
        (["23:59:59.9", "00:00:00.15"], 86_399.9),
        (["01/02/2024 23:59:59.9", "02/02/2024 00:00:00.15"], 86_399.9),
        (["59:59.9", "00:00.15"], 3599.9),
        (["45366.5", "45366.50000289352"], 45366.5 * 86_400),
    ],
)
def test_stamps(read, stamps, first_s):
    assert times(read, stamps) == pytest.approx([first_s, first_s + 0.25], abs=1e-5, rel=0)


def test_whole_seconds_are_spread_at_an_even_pace_with_true_silences_kept(read):
    stamps = ["23:59:58"] * 2 + ["23:59:59"] * 10 + ["00:00:00"] * 3 + ["00:00:05"] + ["00:00:06"] * 10
    steps = [round(late - early, 6) for early, late in pairwise(times(read, stamps))]
    assert steps == [0.1] * 14 + [5.7] + [0.1] * 10


def test_whole_seconds_out_of_order_stay_in_file_order_and_are_reported(read):
    rows = read("time,sonar\n7,1\n7,2\n8,3\n7,4\n9,5\n9,6\n")
    assert rows == [(7 + index / 2, "sonar", index + 1) for index in range(6)]
    assert read.log.backwards.first == ["line 5: by 1 s"]


def test_whole_seconds_carry_on_after_the_clock_is_set_back(read):
    spread = times(read, [second for second in [*range(3600, 3610), *range(10, 70)] for _ in range(10)])
    assert spread[-1] - spread[0] == pytest.approx(68, abs=0.2)
    assert read.log.backwards.count == 1


def test_sensors_that_share_a_stamp_are_not_spread(read):
    rows = read("time_s,sensor,range\n0,sonar,2\n0,b,2\n1,sonar,2\n1,b,2\n", '[sensors.b]\nzone = "front"')
    assert [row[0] for row in rows] == [0, 0, 1, 1]


def test_backwards_time_when_allowed(read):
    """A small step back is jitter. A large one is a board that restarted."""
    assert times(read, [9000, 9500, 9400, 10000, 0, 500], "millis", allow_backwards=True) == [9, 9.5, 9.5, 10, 10, 10.5]
    assert read.log.backwards.count == 2


def test_times_of_day_are_the_logs_own_across_a_change_of_zone(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text("time,sonar\n2024-03-31T01:59:59.9+01:00,2\n2024-03-31T03:00:00.1+02:00,2\n")
    columns = read_columns(path, LogOptions())
    assert [f"{columns.log.when(time_s):%H:%M %Z}" for time_s in columns.time_s] == [
        "01:59 UTC+01:00",
        "03:00 UTC+02:00",
    ]
