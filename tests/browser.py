"""A real browser for testing pages: `from tests.browser import open_page`, then take `open_page` as a fixture."""

import pytest

from tests.programs import program


@pytest.fixture
def open_page():
    """`open_page(path)` gives a Playwright page. A script error or any use of the network fails the test."""
    playwright = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")
    executable = program("chromium", "chromium-browser", "google-chrome")
    faults = []

    # Playwright keeps an event loop running in this thread, so it must not outlive the test.
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=executable)

        def open_(path, phone=False):
            size = {"width": 390, "height": 844} if phone else {"width": 1280, "height": 1000}
            page = browser.new_page(viewport=size, is_mobile=phone, has_touch=phone, offline=True)
            page.set_default_timeout(90_000)
            page.on("pageerror", lambda error: faults.append(str(error)))
            page.on("console", lambda message: message.type == "error" and faults.append(message.text))
            page.on("request", lambda request: request.url.startswith("http") and faults.append(request.url))
            page.goto(path.resolve().as_uri())
            return page

        yield open_
        browser.close()
    assert not faults


def leave_and_come_back(page):
    page.goto("about:blank")
    page.go_back()


def fits_and_scrolls(page, selector):
    """Whether the page is no wider than its phone, and moves with a finger that is drawn up over `selector`."""
    page.locator(selector).first.evaluate("(found) => found.scrollIntoView()")
    page.evaluate("scrollBy(0, -200)")
    before, top = page.evaluate("scrollY"), page.locator(selector).first.bounding_box()["y"]
    finger = page.context.new_cdp_session(page)
    for kind, down in [("touchStart", 200), *(("touchMove", down) for down in range(180, 40, -20))]:
        finger.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": 220, "y": top + down}]})
    finger.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    page.wait_for_function("(before) => scrollY > before + 50", arg=before)
    return page.evaluate("document.documentElement.scrollWidth") == 390
