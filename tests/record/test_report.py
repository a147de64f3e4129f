import base64
import math
from array import array
from datetime import datetime

import numpy as np
import pytest

from fusion_node.analysis.report import Report
from fusion_node.analysis.report.series import Series
from fusion_node.core.events import Event
from fusion_node.core.pipeline import Pipeline
from fusion_node.logs.recording import Recorder, read_recording
from fusion_node.messages import Decision
from fusion_node.settings.record import Record
from fusion_node.support.page import label
from tests.browser import open_page  # noqa: F401
from tests.record.world import PAIR, drive, live, readings, setup_of

SETUP = setup_of()


@pytest.fixture
def show(open_page, tmp_path):  # noqa: F811
    def show(report):
        report.write(tmp_path / "report.html")
        page = open_page(tmp_path / "report.html")
        page.wait_for_selector("#plot[data-ready]")
        return page

    return show


def traces(page):
    """What is drawn, by name. Of the traces that share a sensor's name, the first is its echoes."""
    drawn = page.evaluate("plot.data.map(({name, x, y}) => ({name, x, y}))")
    return {trace["name"]: trace for trace in reversed(drawn)}


def zoom(page):
    return page.evaluate("plot.layout.xaxis.range")


def test_thinning_is_bounded_and_keeps_extremes_codes_and_what_led_to_each_mark():
    marks_s = array("d")
    series, most = Series(1, 2000, marks_s), 0
    values = 2 + np.random.default_rng(0).normal(0, 0.01, 200_000)
    odd = {1234: 0.1, 50_001: 9.0, 77_777: math.inf, 77_778: -math.inf, 150_000: math.nan}
    values[list(odd)] = list(odd.values())
    for row, value in enumerate(values.tolist()):
        series.add(row / 20, value)
        if row % 4001 == 0:
            marks_s.append(row / 20)
            most = max(most, len(series._rows) + len(series._fresh) // 2)
    time_s, kept = series.settle().T
    rows = (time_s * 20).round().astype(int)
    assert most < 10_000
    np.testing.assert_array_equal(kept, values[rows])
    assert {*odd, *(row - back for row in range(4001, 200_000, 4001) for back in range(20))} <= set(rows.tolist())
    assert np.diff(time_s).max() < 100
    np.testing.assert_array_equal(series._skips[:-1], np.diff(rows) > 1)


def test_a_short_series_is_kept_whole():
    series = Series(1, 2000, [])
    for row in range(2000):
        series.add(row, 1.0)
    assert len(np.frombuffer(base64.b64decode(series.packed()[0]))) == 2000 and not series.thinned


@pytest.mark.slow
def test_the_page_shows_the_log_and_leads_to_each_stop(show):
    pipeline, report, stops_s, going = Pipeline(SETUP), Report(SETUP, "drive.csv"), [], True
    report.clock(100, datetime(2027, 1, 2, 14, 1, 20))
    for time_s, truth_m in zip(*drive(120)[::3], strict=True):
        report.truth("front", time_s, truth_m)
    for event, decisions in live(pipeline, readings(120)):
        report.add(event, decisions, pipeline)
        for decision in decisions:
            stops_s += [decision.time_s] * (going and not decision.go)
            going = decision.go
    page = show(report)

    names = {"truth", "estimate", "sonar", "lidar", "stop distance", "interval", "good", "poor", "blocked", "stale"}
    assert names <= traces(page).keys()
    assert page.locator(".shapelayer path").count() >= 3
    assert "14:02:00" in page.locator(".xtick").all_text_contents()
    assert page.locator("#stops tbody tr").count() == len(stops_s) > 10
    assert f"had {len(stops_s) - 1} stops" in page.inner_text("#summary")  # the wait at the start is none

    page.select_option("#reason", "stale")
    page.locator("#stops tbody tr").first.click()
    assert "at 14:01:39.9" in page.inner_text("#why") and "nothing from sonar" in page.inner_text("#why")
    assert zoom(page)[0] == pytest.approx(117.9, abs=0.1)
    page.select_option("#reason", "")
    page.click("#next")
    assert zoom(page)[0] == pytest.approx(min(at_s for at_s in stops_s if at_s > 120) - 2)

    for typed, expected in [("14:02", [140, 200]), ("2027-01-02 14:02:30", [167, 174])]:
        page.fill("#time", typed)
        page.press("#time", "Enter")
        assert zoom(page) == pytest.approx(expected)
    page.fill("#time", "15:00")
    page.press("#time", "Enter")
    assert "no time" in page.inner_text("#why")

    page.click("#whole")
    page.evaluate("scrollTo(0, 0)")
    box = page.locator("#plot").bounding_box()
    y = box["y"] + 300
    page.mouse.move(box["x"] + 400, y)
    page.mouse.down()
    page.mouse.move(box["x"] + 500, y, steps=4)
    page.mouse.up()
    page.wait_for_function("() => plot.data.find((each) => each.name == 'sonar').x.length < 300")
    assert 10 < np.ptp(zoom(page)) < 15
    page.wait_for_timeout(400)  # or the drag would count as the first click
    page.mouse.dblclick(box["x"] + 450, y, delay=20)
    page.wait_for_function("() => plot.layout.xaxis.range[1] - plot.layout.xaxis.range[0] > 120")


@pytest.mark.slow
def test_no_stop_of_a_million_readings_disappears(show, tmp_path):
    """Fourteen hours, with stops of one reading each. What caused them is neither the nearest nor the farthest."""
    pipeline, report = Pipeline(SETUP), Report(SETUP, "long")
    stops = range(12_345, 1_000_000, 24_999)
    values = np.random.default_rng(0).uniform(0.2, 3.9, 1_000_000).round(3)
    for row, value in enumerate(values.tolist()):
        go = row not in stops
        risk = 0.0 if go else 0.9
        decision = Decision(go, "clear" if go else "blocked", risk, risk, value, 0.5, "front", None, row / 20, 0, "", 0)
        report.add(Event(row / 20, "reading", "sonar", value), [decision], pipeline)
    page = show(report)

    assert (tmp_path / "report.html").stat().st_size < 10_000_000
    assert page.is_visible("#thinned") and "1,000,000 readings" in page.inner_text("#summary")
    assert sum(len(trace["x"]) for trace in traces(page).values()) < 25_000
    assert traces(page)["p_upper"]["y"].count(pytest.approx(0.9)) == len(stops)
    widths = page.evaluate("[...plot.querySelectorAll('.subplot.xy .js-line')].map((bar) => bar.getBBox().width)")
    assert len(widths) == len(stops) and min(widths) > 2.5
    for number in (0, 17, len(stops) - 1):
        page.locator("#stops tbody tr").nth(number).click()
        shown = dict(zip(*map(traces(page)["sonar"].get, "xy"), strict=True))
        for row in range(stops[number] - 39, stops[number] + 20):
            assert shown[row / 20] == pytest.approx(values[row])
    page.fill("#time", "20000")
    page.press("#time", "Enter")
    assert traces(page)["thinned out"]["x"] and None in traces(page)["estimate"]["y"]  # no line is made up


def test_zones_speed_detectors_and_odd_names(show):
    odd = "<b>&</script>"
    setup = setup_of(
        f'{PAIR}[zones.rear]\nstop_m = 0.3\n[sensors."{odd}"]\nzone = "rear"\noffset_m = -0.1\n'
        '[speed]\nmax_m_s = 0.5\nbrake_m_s2 = 2.0\n[detectors.camera]\nzone = "front"\nppv = 0.9\nnpv = 0.95'
    )
    pipeline, report = Pipeline(setup), Report(setup, odd)
    report.note(odd)
    for reading in readings(6)[:200]:
        time_s = reading.time_s
        others = [("speed", "", 0.25), ("score", "camera", 0.01), ("reading", odd, 655.35 if time_s == 101 else 1.1)]
        for event in [reading, *(Event(time_s, *fields) for fields in others)]:
            report.add(event, pipeline.apply(event), pipeline)
    page = show(report)

    assert set(traces(page)["speed"]["y"]) == {0.25} and len(traces(page)["camera"]["y"]) == 200
    assert "101 s" in page.locator(".xtick").all_text_contents()
    page.select_option("#zone", index=1)
    assert odd in page.locator("[class^=legend] text").all_text_contents() and odd in page.inner_text("#stops")
    assert "no target" in page.locator("#plot text").all_text_contents()
    assert {round(y, 4) for y in traces(page)[label(odd)]["y"] if y} == {1.0}


def test_runs_follow_each_other_though_time_starts_again(show, tmp_path):
    for boot in ("one", "two"):
        pipeline = Pipeline(SETUP, boot)
        recorder = Recorder(Record(folder="."), pipeline, tmp_path)
        for event, decisions in live(pipeline, readings(10)):
            recorder.write(event, decisions)
        recorder.close()
    report = Report(SETUP, "folder")
    for run in read_recording(tmp_path):
        pipeline = run.pipeline()
        for step, _ in run.play(pipeline):
            report.play_step(run, step, pipeline)
    page = show(report)

    assert traces(page)["not recorded"]["x"][:2] == pytest.approx([109.975, 114.975])
    assert np.all(np.diff(traces(page)["sonar"]["x"]) > 0)
    assert f"{datetime.now():%Y}-" in page.inner_text("#summary")


def test_an_empty_log_says_so(tmp_path):
    Report(SETUP, "empty").write(tmp_path / "report.html")
    assert "<p>The log holds no readings.</p>" in (tmp_path / "report.html").read_text(encoding="utf-8")
