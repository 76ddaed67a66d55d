"""The history's pages, in Chromium: wide and narrow, light and dark."""

import re
import shutil
from dataclasses import replace
from pathlib import Path

from playwright.sync_api import sync_playwright

from ttfuzz.harness.records.output_folder import read_finding, save_finding

TITLE = "`a < b` <img src=x onerror=alert(1)> " + "long" * 40


def lightness(colour):
    return sum(map(int, re.findall(r"\d+", colour)[:3])) / 765


def test_the_pages_can_be_read_and_searched(night, ttfuzz):
    night("sub-loop,mul-fill", 1)
    folder = Path(night("sub-loop,pop-if", 1)["if pop"]["reproducer"]).parent
    finding = read_finding(folder)
    said = replace(finding.explanation, title=TITLE, first_bad_pass="some-pass")
    save_finding(folder, finding.model_copy(update={"explanation": said}))
    ttfuzz("report n2 --history h", 0)
    site = Path("ttfuzz-report").absolute()
    with sync_playwright() as playwright:
        program = shutil.which("chromium") or shutil.which("google-chrome")
        browser = playwright.chromium.launch(executable_path=program)
        for width, scheme in ((1280, "light"), (360, "dark")):
            page = browser.new_page(viewport={"width": width, "height": 800}, color_scheme=scheme)
            errors, requests = [], []
            page.on("console", lambda message, errors=errors: errors.append(message.text))
            page.on("request", lambda request, requests=requests: requests.append(request.url))
            page.goto((site / "index.html").as_uri())
            assert page.inner_text("h1") == "1 new, 1 fixed"
            assert "toy sub-loop,pop-if" in page.inner_text("header")
            assert page.locator("#news code").all_inner_texts() == ["a < b"]
            line = page.locator(".plots [id^=line2d] > path[style*='--ink']").first
            stroke = line.evaluate("path => getComputedStyle(path).stroke")
            assert (lightness(stroke) > 0.6) is (scheme == "dark")

            rows = page.locator("#open .long tbody tr:visible")
            assert rows.count() == 2
            page.fill("input", "LOOP wrong-value")
            assert (rows.count(), page.inner_text("output")) == (1, "1 of 2")
            page.select_option("select", "some-pass")
            assert rows.count() == 0
            page.fill("input", "")
            for step in (
                lambda: None,
                rows.locator("a").click,
                lambda p=page: p.goto((site / "runs.html").as_uri()),
            ):
                step()
                page.wait_for_load_state()
                assert page.evaluate("document.documentElement.scrollWidth") <= width
                assert not page.locator("img").count() and "`a <" not in page.inner_text("body")
            assert errors == [] and len(requests) == 3
