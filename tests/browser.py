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

        def open_(path):
            page = browser.new_page(viewport={"width": 1280, "height": 1000}, offline=True)
            page.set_default_timeout(90_000)
            page.on("pageerror", lambda error: faults.append(str(error)))
            page.on("console", lambda message: message.type == "error" and faults.append(message.text))
            page.on("request", lambda request: request.url.startswith("http") and faults.append(request.url))
            page.goto(path.resolve().as_uri())
            return page

        yield open_
        browser.close()
    assert not faults
