"""The page, driven in Chromium. Screenshots are left in the test's temporary folder."""

import datetime as dt
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from edge_app.alerts.standing import Tally
from edge_app.config import EventSettings
from edge_app.history.store import NewEvent, Store
from tests.support import pictures
from tests.support.app import RunningApp, write_config
from tests.support.parts import free_port, program, wait_for
from tests.support.servers import MjpegCamera

NAME = '<img src=x onerror="document.title=1"> =a/门'
PASSWORD = "long-enough"
LATER = "{:%H:%M}-{:%H:%M}".format(*(dt.datetime.now() + dt.timedelta(hours=n) for n in (5, 6)))
RULES = [
    {"name": "口罩", "labels": "face", "cooldown_seconds": 1},
    {"name": "visitor", "labels": ["face", "mask"], "hours": LATER},
]


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"))


@pytest.fixture
def page(browser):
    errors, requested = [], []
    with browser.new_context(viewport={"width": 1366, "height": 768}, locale="en-GB") as context:
        context.on("weberror", lambda error: errors.append(error.error))
        context.on("request", lambda request: requested.append(request.url))
        context.on("dialog", lambda dialog: dialog.accept())
        page = context.new_page()
        yield page
        assert (page.title(), errors) == ("AIpro Watch", [])
    assert all("127.0.0.1" in url or url.startswith("data:") for url in requested)


@contextmanager
def two_cameras(rules=RULES, **keys):
    """At the first, a masked face, and a bare one on the right. In the hall, two masked faces."""
    with (
        MjpegCamera(pictures.bare(), rate=6) as door,
        MjpegCamera(pictures.masked(), rate=6) as hall,
    ):
        cameras = [
            {"source": camera.url, "name": name, "frozen_seconds": 0}
            for camera, name in ((door, NAME), (hall, "hall"))
        ]
        config = write_config(camera=cameras, rules=rules, **{"web": 0, **keys})
        with RunningApp("--config", config) as app:
            yield app, door


def look(page, name):
    """On a laptop in English, and on a phone in Chinese and the dark theme."""
    page.screenshot(path=f"{name}.png", full_page=True)
    page.evaluate("document.querySelector('#language').click()")
    page.set_viewport_size({"width": 360, "height": 740})
    page.emulate_media(color_scheme="dark")
    page.wait_for_timeout(1000)
    page.screenshot(path=f"{name}-phone.png", full_page=True)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.evaluate("document.querySelector('#language').click()")
    page.set_viewport_size({"width": 1366, "height": 768})
    page.emulate_media(color_scheme="light")


def test_the_figures_the_sign_and_the_mute(page):
    with two_cameras(gpio=16, events={"clips": True}) as (app, door):
        page.goto(app.url)
        expect(page.locator(".camera h2")).to_have_text([NAME, "hall"])
        expect(page.locator("#health")).to_have_text(f"Alert: {NAME}")
        expect(page.locator(".camera img").first).to_have_js_property("naturalWidth", 960)
        expect(page.locator("#totals")).to_have_text("3 complied, 0 put it right, 1 did not")
        expect(page.locator("#compliance")).to_have_text("75%")
        expect(page.locator("#events li > span")).to_have_text([NAME])
        clip = page.locator("#events video")
        clip.evaluate("video => video.play()")
        assert clip.evaluate("video => [video.videoWidth, video.duration > 2]") == [640, True]
        look(page, "page")

        page.select_option("#mute-for", "300")
        expect(page.locator("#unmute")).to_contain_text("Muted 4:5")
        wait_for(lambda: not app.is_high())
        page.click("#unmute")
        wait_for(lambda: page.wait_for_timeout(50) or app.is_high())

        page.goto(f"{app.url}#sign=0")
        expect(page.locator("#sign-words")).to_have_text("Please put on a mask")
        assert "onerror" in page.url
        look(page, "sign")
        door.show(pictures.masked())
        expect(page.locator("#sign-words")).to_have_text("Thank you")
        page.click("#sign a")
        expect(page.locator("#totals")).to_have_text("3 complied, 1 put it right, 0 did not")
        page.click("#events .wrong")
        wait_for(lambda: page.wait_for_timeout(50) or app.api("events?wrong=true"))
        page.click("#events .delete")
        expect(page.locator("#no-events")).to_be_visible()

        page.goto(f"{app.url}#sign=removed")
        expect(page.locator("#sign-words")).to_have_text("Out of service")
        page.goto(f"{app.url}#sign=hall")
        expect(page.locator("#sign-words")).to_have_text("Thank you")
        app.stop()
        expect(page.locator("#sign-words")).to_have_text("No connection to the device")


def test_editing_rules_and_the_card_agrees_with_the_events_under_zones_and_hours(page):
    left = [[0, 0], [0.5, 0], [0.5, 1], [0, 1]]
    with two_cameras([{**RULES[0], "zone": left}, RULES[1]]) as (app, _):
        page.goto(app.url)
        expect(page.locator("#totals")).to_have_text("2 complied, 0 put it right, 0 did not")
        expect(page.locator("#no-events")).to_be_visible()
        other = page.context.new_page()
        other.goto(app.url)
        other.get_by_role("button", name="Rules").last.click()
        expect(other.locator("#entries button")).to_have_text(["口罩", "visitor"])

        page.get_by_role("button", name="Rules").first.click()
        expect(page.locator("#editor img")).to_have_js_property("naturalWidth", 960)
        area = page.locator("#editor svg").bounding_box()

        def at(x, y):
            return area["x"] + x * area["width"], area["y"] + y * area["height"]

        page.mouse.move(*at(0.25, 0.5))
        page.mouse.down()
        page.mouse.move(*at(0.9, 0.5), steps=3)
        page.mouse.up()
        page.fill("[name=hours]", "late")
        page.click("#save")
        expect(page.locator("#complaints")).to_contain_text(") · Hours: 'late' is not a span")
        page.fill("[name=hours]", "")
        look(page, "editor")
        page.click("#add-line")
        area = page.locator("#editor svg").bounding_box()
        for point in ((0.5, 0.1), (0.5, 0.9)):
            page.mouse.click(*at(*point))
        page.click("#save")
        expect(page.locator("#totals")).to_have_text("2 complied, 0 put it right, 1 did not")
        expect(page.locator("#events li b")).to_have_text([f"口罩 ({NAME})"])
        saved = app.api("rules")
        original, _, copy = saved["rules"]
        assert (original["cameras"], original["zone"], len(saved["lines"])) == (["hall"], left, 1)
        assert (copy["zone"][0], copy["cooldown_seconds"]) == ([0.5, 0], 1)

        other.click("#remove")
        other.click("#save")
        expect(other.locator("#complaints")).to_contain_text("Someone else has changed")
        other.click("#reload")
        expect(other.locator("#complaints")).to_be_hidden()
        other.click("#remove")
        other.click("#remove")
        other.click("#save")
        expect(page.locator(".facts").last).to_have_text("No rule: this camera never alerts")
        assert [rule["cameras"] for rule in app.api("rules")["rules"]] == [[NAME]] * 2
        wait_for(lambda: app.api("sign?camera=hall") == {"state": "welcome"})  # At the next frame.
        other.close()
        page.get_by_role("button", name="Rules").first.click()
        page.click("#reset")
        expect(page.locator("#health")).to_have_text("All cameras watching")


def test_the_login_and_a_sign_that_cannot_edit(page):
    with two_cameras(web={"listen": "0", "password": PASSWORD}) as (app, _):
        page.goto(app.url)
        page.fill("[name=password]", "typo")
        page.keyboard.press("Enter")
        expect(page.locator("#login-error")).to_have_text("Wrong password.")
        look(page, "login")
        page.fill("[name=password]", PASSWORD)
        page.keyboard.press("Enter")
        expect(page.locator(".camera")).to_have_count(2)
        page.click("#logout")
        expect(page.locator("#login")).to_be_visible()

        page.goto("about:blank")
        page.goto(app.url.replace("//", f"//me:{PASSWORD}@") + "#sign=1")
        expect(page.locator("#sign-words")).to_have_text("Thank you")
        page.goto(app.url)
        expect(page.locator("#sign-words")).to_have_text("Thank you")
        assert page.evaluate("fetch('api/rules', {method: 'DELETE'}).then(r => r.status)") == 403
        assert "had the wrong password" in app.log


def fill_history(count):
    with closing(Store(Path("state"), EventSettings())) as store:
        for number in range(count):
            clock = dt.datetime.now() - dt.timedelta(days=1 + number % 5)
            record = {"time": clock.isoformat(), "camera": "gone", "rule": "old", "label": "face"}
            store._unsaved.append(
                NewEvent({**record, "score": 1, "box": None}, clock.timestamp(), {}, [])
            )
            store.count("gone", Tally(clock, "event", "old"))
            store.count(
                "gone", Tally(clock, "outcome", "compliant" if number % 4 else "not_compliant")
            )
            if number % 100 == 99:
                store.save()


def test_a_long_history_its_filters_and_the_report(page):
    fill_history(1100)
    with two_cameras() as (app, _):
        page.goto(f"{app.url}?camera=gone")
        expect(page.locator("#events li")).to_have_count(24)
        page.evaluate("for (let n = 0; n < 44; n++) document.querySelector('#more').click()")
        expect(page.locator("#events li")).to_have_count(1080)
        with page.expect_response(lambda response: "by=hour" in response.url):
            pass
        page.wait_for_timeout(500)
        expect(page.locator("#events li")).to_have_count(1080)
        expect(page.locator("#report tbody tr")).to_have_count(5)
        expect(page.locator("#report tfoot")).to_contain_text("75%")

        yesterday = str(dt.date.today() - dt.timedelta(days=1))
        page.select_option("#filters [name=rule]", "old")
        for key in ("from", "to"):
            page.fill(f"[name={key}]", yesterday)
        page.reload()
        expect(page.locator("#report tbody tr")).to_have_count(1)
        expect(page.locator("#filters [name=rule]")).to_have_value("old")
        with page.expect_download() as download:
            page.click("#report-csv")
        assert f"{yesterday},gone,0,165,0,55,75,220" in Path(download.value.path()).read_text(
            "utf-8"
        )

        page.goto(f"{app.url}?from=20271-01-01")
        expect(page.locator("#history .error")).to_have_text("Check the two dates.")
        expect(page.locator("#compliance")).to_have_text("75%")
        page.route("**/api/report?*", lambda route: route.abort())
        expect(page.locator("#today .error")).to_be_visible()
        expect(page.locator("#compliance")).to_have_text("75%")


def test_eight_cameras_fit_and_the_header_names_those_that_are_not_watching(page):
    clip = pictures.write_clip("short.avi", [pictures.masked()] * 3)
    with MjpegCamera(pictures.masked(), rate=3) as camera:
        keys = {"source": camera.url, "frozen_seconds": 0, "min_analysed_per_second": 0}
        cameras = [{**keys, "name": f"走廊 {number}"} for number in range(6)]
        cameras += [{"source": f"rtsp://127.0.0.1:{free_port()}/a", "name": "yard"}, clip]
        with RunningApp("--config", write_config(camera=cameras, web=0)) as app:
            page.goto(app.url)
            expect(page.locator("#health")).to_have_text("Not watching: yard · Ended: short.avi")
            last = page.locator(".camera").last.bounding_box()
            assert last["y"] + last["height"] < 660  # What a browser leaves of 768.
            look(page, "eight")
            page.click("#language")
            expect(page.locator(".reason").nth(6)).to_contain_text("该端口没有响应")
            page.goto(f"{app.url}#sign=yard")
            expect(page.locator("#sign-words")).to_have_text("暂停服务")
            expect(page.locator("#sign")).not_to_contain_text("rtsp")
