"""The page, driven in Chromium. Screenshots are left in the test's temporary folder."""

from pathlib import Path

import pytest
import yaml
from playwright.sync_api import expect, sync_playwright

from edge_app.alerts.rules import Rule
from tests.support import pictures
from tests.support.app import RunningApp, write_config
from tests.support.parts import program
from tests.support.servers import MjpegCamera

NAME = '<img src=x onerror="document.title=1"> =a/b'


@pytest.fixture
def page():
    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"))
        yield browser.new_page(viewport={"width": 1200, "height": 900}, locale="en-GB")
        browser.close()


def test_the_page_as_a_user_meets_it(page):
    errors, requested = [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: requested.append(request.url))
    with (
        MjpegCamera(pictures.bare()) as door,
        MjpegCamera(*pictures.demo_pictures()[110:120]) as hall,
    ):
        cameras = [
            {"source": door.url, "name": NAME, "frozen_seconds": 0},
            {"source": hall.url, "name": "hall"},
        ]
        with RunningApp(
            "--config", write_config(camera=cameras, web={"listen": "0", "password": "long-enough"})
        ) as app:
            page.goto(app.url.replace("//", "//me:long-enough@"))
            expect(page.locator(".camera h2")).to_have_text([NAME, "hall"])
            expect(page.locator(".camera .pill")).to_have_text(["Alert: no-mask", "Watching"])
            expect(page.locator(".camera img").first).to_have_js_property("naturalWidth", 960)
            expect(page.locator("#compliance")).to_have_text("75%")
            expect(page.locator("#events li span")).to_have_text([NAME])
            page.screenshot(path="desktop.png", full_page=True)

            page.select_option("[name=camera]", "hall")
            expect(page.locator("#no-events")).to_be_visible()
            page.select_option("[name=camera]", NAME)
            expect(page.locator("#events li")).to_have_count(1)
            with page.expect_download() as download:
                page.click("#csv")
            assert "no-mask" in Path(download.value.path()).read_text(encoding="utf-8")

            page.get_by_role("button", name="Draw a zone").first.click()
            expect(page.locator("#zone img")).to_have_js_property("naturalWidth", 960)
            area = page.locator("#zone .canvas").bounding_box()
            for x, y in ((0.5, 0.2), (0.9, 0.2), (0.9, 0.9)):
                page.mouse.click(area["x"] + x * area["width"], area["y"] + y * area["height"])
            rule = Rule(**yaml.safe_load(page.input_value("#zone textarea"))["rules"][0])
            assert (rule.cameras, rule.zone[1]) == ([NAME], pytest.approx((0.9, 0.2), abs=0.01))
            page.screenshot(path="zone.png")
            page.get_by_role("button", name="Close").click()

            page.set_viewport_size({"width": 360, "height": 740})
            page.click("#language")
            expect(page.locator("#today h2")).to_have_text("今日合规率")
            assert page.evaluate("document.documentElement.scrollWidth") <= 360
            page.screenshot(path="phone.png", full_page=True)

            page.get_by_role("link", name="门口提示屏").first.click()
            expect(page.locator("#sign-words")).to_have_text("请佩戴口罩")
            page.screenshot(path="sign.png")
            door.show(pictures.masked())
            expect(page.locator("#sign-words")).to_have_text("谢谢配合")
            app.stop()
            expect(page.locator("#sign-words")).to_have_text("无法连接设备")
    assert (page.title(), errors) == ("AIpro Watch", [])
    assert all("127.0.0.1" in url or url.startswith("data:") for url in requested)
