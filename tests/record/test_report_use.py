"""The report as people use it: made by the commands, and worked with a mouse, a keyboard and a finger."""

import json
from datetime import datetime, timedelta

import pytest

from fusion_node.analysis.report import Report
from fusion_node.core.events import Event
from fusion_node.core.pipeline import Pipeline
from fusion_node.messages import REASONS, Decision
from tests.browser import fits_and_scrolls, leave_and_come_back, open_page  # noqa: F401
from tests.record.world import setup_of

SETTINGS = """
[zones.front]
stop_m = 0.5
[zones.rear]
stop_m = 0.5
[sensors.nose]
zone = "front"
[sensors.tail]
zone = "rear"
"""


@pytest.fixture
def show(call, open_page, tmp_path):  # noqa: F811
    def show(*command, phone=False):
        result = call(*command, "--report", "report.html")
        assert result.returncode < 2, result.stderr
        page = open_page(tmp_path / "report.html", phone)
        page.wait_for_selector("#plot[data-ready]")
        return page, result.stdout

    return show


@pytest.fixture
def replay(tmp_path):
    """From 14:02:00 at +02:00. In front, a true stop at 5 s and a false one at 8 s. Behind, one from 12 to 18 s."""
    lines = ["time,nose_m,tail_m,truth_front_m"]
    for row in range(500):
        time_s, noise_m = row / 20, row % 3 / 200
        truth_m = 0.3 if 5 <= time_s < 6 else 2.0
        nose_m, tail_m = 0.3 if 8 <= time_s < 9 else truth_m, 0.3 if 12 <= time_s < 18 else 2.0
        stamp = (datetime(2027, 1, 2, 14, 2) + timedelta(seconds=time_s)).isoformat(timespec="milliseconds")
        lines.append(f"{stamp}+02:00,{nose_m + noise_m},{tail_m + noise_m},{truth_m}")
    (tmp_path / "log.csv").write_text("\n".join(lines))
    (tmp_path / "robot.toml").write_text(SETTINGS)
    return "replay", "log.csv", "--config", "robot.toml"


def go_to(page, typed):
    page.fill("#time", typed)
    page.press("#time", "Enter")
    return page.inner_text("#why")


def middle_of_longest_bar(page, subplot):
    boxes = [bar.bounding_box() for bar in page.locator(f".subplot.{subplot} .js-line").all()]
    box = max(boxes, key=lambda box: box["width"])
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


@pytest.mark.slow
def test_a_log_with_truth_two_zones_and_a_time_zone(show, replay):
    page, printed = show(*replay, "--json")
    assert "from 2027-01-02 14:02:00.000 to 14:02:24.950 (UTC+02:00)" in page.inner_text("#summary")
    front = json.loads(printed)["zones"]["front"]
    assert front["longest_stops"][0]["clock"].startswith("14:02:05")

    assert "Stop 1 at 14:02:05" in go_to(page, "14:02:05") and "false stop" not in page.inner_text("#why")
    why = go_to(page, "14:02:08")
    assert "Stop 2 at 14:02:08" in why and "blocked (nose)" in why and "false stop" in why
    assert "Stop 2" in go_to(page, "14:02:07.8") and "Stop 1" in go_to(page, "14:02:06.7")
    assert "Stop" not in go_to(page, "14:02:20")

    page.click("#whole")
    assert len(page.evaluate("plot.data.find((each) => each.name == 'false stop').x")) == 1
    name, blind, false, _ = page.locator("#scores td").all_inner_texts()
    assert (name, blind.split()[0], false[:2]) == ("front", f"{front['scores']['blind_ms_per_hazard']:.0f}", "1 ")
    assert "Something was close" in page.inner_text("#key") and "bumper" not in page.inner_text("#key")

    page.mouse.click(*middle_of_longest_bar(page, "xy"))  # in the rear zone's lane
    assert "at 14:02:12" in page.inner_text("#why") and "(tail)" in page.inner_text("#why")
    assert page.input_value("#zone").startswith("rear")
    page.click("#whole")
    page.wait_for_timeout(400)  # or it would be a double click
    page.mouse.click(*middle_of_longest_bar(page, "xy2"))
    assert "at 14:02:12" in page.inner_text("#why")

    page.check("#near")
    leave_and_come_back(page)
    page.wait_for_selector("#plot[data-ready]")
    assert page.input_value("#zone").split()[0] == page.inner_text("#listing").split()[-1]
    assert page.is_checked("#near") == page.evaluate("plot.layout.yaxis3.range[1] < 1.5")

    page.select_option("#zone", index=0)
    page.focus("#reason")
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    assert "Stop 1" in page.inner_text("#why")
    for key in ("Tab", "Enter"):
        page.keyboard.press(key)
    assert "Stop 2" in page.inner_text("#why")


@pytest.mark.slow
def test_on_a_phone(show, replay):
    page, _ = show(*replay, phone=True)
    assert page.locator(".nsewdrag").first.bounding_box()["width"] > 280
    page.touchscreen.tap(*middle_of_longest_bar(page, "xy"))
    page.wait_for_function("() => why.innerText.includes('(tail)')")
    page.tap("#closer")
    assert page.evaluate("plot.layout.xaxis.range[1] - plot.layout.xaxis.range[0]") < 9
    assert fits_and_scrolls(page, ".draglayer .xy3 .nsewdrag")
    times = page.locator("#ruler span")
    assert "14:02:15" in times.all_inner_texts() and 0 <= times.first.bounding_box()["y"] < 800


@pytest.mark.slow
def test_a_simulated_run_is_whole_though_its_sensor_fell_silent(show, tmp_path):
    page, _ = show("sim", "dying-sensor", "--out", "log.csv")
    assert (tmp_path / "log.csv").read_text().splitlines()[-1].startswith("15.0,,")
    assert "to 15.000 s" in page.inner_text("#summary") and page.is_hidden("#above")
    assert page.locator("#scores td").nth(2).inner_text().startswith("0 ")  # the scenario asks for those stops


@pytest.mark.slow
def test_the_robot_from_above_lies_where_the_world_has_it(show, tmp_path):
    (tmp_path / "trip.toml").write_text("""
    seconds = 9
    route = [{ x_m = 0.3 }, { x_m = 0.3, y_m = 3 }]
    walls.wall.points_m = [[-1, 1.5], [1.6, 1.5]]
    people.p = { x_m = -1 }
    """)
    page, _ = show("sim", "trip.toml")

    def box(selector):
        return page.locator(f"#picture {selector}").first.evaluate("(found) => found.getBoundingClientRect().toJSON()")

    page.select_option("#reason", "blocked")
    page.locator("#stops tbody tr").first.click()
    wall, robot, echo = box("path.solid"), box(".footprint"), box(".sensor:has(> title:text-is('front')) .arc")
    assert wall["y"] < robot["top"] and echo["y"] == pytest.approx(wall["y"], abs=10)  # 100 px a metre
    assert box(".cut")["y"] == pytest.approx(wall["y"], abs=25) and box(".person")["right"] < robot["left"]
    assert box(".wanted")["height"] > box(".allowed")["height"]
    assert "Cut by " in page.inner_text("#command") and "rear: no target" in page.inner_text("#looks")

    stopped_s = float(page.inner_text("#when").split()[0])
    page.press("#moment", "ArrowLeft")
    assert 0 < stopped_s - float(page.inner_text("#when").split()[0]) < 0.15
    page.press("#moment", "Home")
    assert box("path.solid")["y"] == pytest.approx(box("#robot .seat")["y"] - 150, abs=5)
    page.click("#play")
    page.wait_for_function("() => parseFloat(document.querySelector('#when').innerText) > 0.3")


@pytest.mark.slow
def test_every_reason_has_a_colour_of_its_own_and_a_meaning(open_page, tmp_path):  # noqa: F811
    setup = setup_of(SETTINGS)
    pipeline, report = Pipeline(setup), Report(setup, "all")
    for time_s, reason in enumerate(REASONS):
        decision = Decision(reason == "clear", reason, 0, 1, None, 0.5, "front", "nose", time_s, 0, "", 0)
        report.add(Event(time_s, "tick"), [decision], pipeline)
    report.write(tmp_path / "report.html")
    page = open_page(tmp_path / "report.html")
    assert page.locator("#key .chip").all_inner_texts() == list(REASONS[:-1])
    assert len({chip.get_attribute("style") for chip in page.locator("#key .chip").all()}) == len(REASONS) - 1
