import csv
import datetime as dt
import io
import json
import sqlite3
import time
import tracemalloc
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from edge_app.alerts.standing import Tally
from edge_app.config import EventSettings, WebhookSettings
from edge_app.core.errors import WatchError
from edge_app.core.images import Jpeg
from edge_app.history import store as store_module
from edge_app.history.reading import Query, Reader, as_csv
from edge_app.history.reports import report
from edge_app.history.sender import OutboxSender, one_by_one
from edge_app.history.store import NewEvent, Store, StoreError
from edge_app.outputs.history import History
from edge_app.outputs.messages import Event, Evidence
from edge_app.outputs.webhook import post_event
from edge_app.sources.base import Frame
from tests.support.app import run
from tests.support.parts import wait_for
from tests.support.servers import RawServer, Webhook

FOLDER, DAY = Path("state"), 86400


def opened(**settings):
    return closing(Store(FOLDER, EventSettings(**settings)))


def add(store, *, camera="door", at=None, jpeg=b"jpeg", to=()):
    at = time.time() if at is None else at
    record = {
        "id": None,
        "time": dt.datetime.fromtimestamp(at).isoformat(),
        "camera": camera,
        "rule": "r",
        "label": "face",
        "score": 0.5,
        "box": [1, 2, 3, 4],
    }
    store.add(NewEvent(record, at, {"snapshot": jpeg}, list(to)))
    return record


def sender(store, deliver, address="here", owner=None):
    return closing(
        OutboxSender("webhook", store, one_by_one(deliver), address=address, owner=owner)
    )


def refuse(record):
    raise WatchError("It is away.")


def stored(**query):
    return list(Reader(FOLDER).events(Query(**query)))


def ids(**query):
    return [record["id"] for record in stored(**query)]


def test_order_is_by_sequence_and_filters_combine():
    with opened() as store:
        for camera, day in (("a", 9), ("b", 5), ("a", 1)):
            add(store, camera=camera, at=dt.datetime(2027, 1, day).timestamp())
    assert ids() == [3, 2, 1]
    assert (ids(camera="a"), ids(before=3, limit=1)) == ([3, 1], [2])
    assert ids(since="2027-01-05", until="2027-01-09") == [2]


@pytest.mark.parametrize(
    ("clock_days", "running_days", "left"),
    [(9000, 0, [1]), (-9000, 31, [1]), (29, 29, [1]), (31, 31, [])],
)
def test_only_time_that_really_passed_deletes_events(monkeypatch, clock_days, running_days, left):
    with opened() as store:
        add(store)
        wall, running = time.time() + clock_days * DAY, time.monotonic() + running_days * DAY
        monkeypatch.setattr(time, "time", lambda: wall)
        monkeypatch.setattr(time, "monotonic", lambda: running)
        store.save()
    with opened() as store:
        store.prune()
    assert ids() == left


def test_the_size_limit_drops_the_oldest(monkeypatch):
    monkeypatch.setattr(store_module, "PRUNE_ROWS", 2)
    with opened(max_megabytes=1) as store:
        for _ in range(20):
            add(store, jpeg=bytes(100_000))
        store.prune()
    assert (FOLDER / "events.sqlite").stat().st_size <= 10**6
    assert ids() == list(range(20, 12, -1))


def test_a_disk_that_others_filled_costs_snapshots_but_no_events():
    with opened() as store:
        add(store)
    with opened(min_free_megabytes=10**12) as store:
        add(store)
        store.prune()
    assert [record["snapshot"] for record in stored()] == [False, False]


def test_what_cannot_be_written_now_is_written_later():
    FOLDER.touch()
    with opened() as store:
        store.count("door", Tally(dt.datetime(2027, 1, 1, 8), "arrival", "mask"))
        with pytest.raises(StoreError):
            add(store)
        FOLDER.unlink()
        add(store)
    assert ids() == [2, 1]
    assert (
        Reader(FOLDER, {("2027-01-01T08:00", "door", "arrival", "mask"): 2}).counts(Query())[0][
            "count"
        ]
        == 3
    )


def test_a_damaged_file_is_set_aside_and_a_newer_one_is_left_alone():
    FOLDER.mkdir()
    (FOLDER / "events.sqlite").write_bytes(b"rubbish" * 999)
    with opened() as store:
        with pytest.raises(StoreError):
            add(store)
        store.save()
    assert len(list(FOLDER.glob("damaged-*"))) == len(ids()) == 1
    assert ids()[0] > 10**9
    with closing(sqlite3.connect(FOLDER / "events.sqlite")) as database:
        database.execute("PRAGMA user_version = 99")
    with opened() as store, pytest.raises(WatchError, match="newer release"):
        store.save()


def test_a_webhook_is_retried_in_order_and_across_a_restart():
    with Webhook(503, 200, 400) as hook:
        settings = WebhookSettings(url=hook.url.replace("//", "//me:p%40ss@"))
        with opened() as store:
            for _ in range(3):
                add(store, to=["webhook"])
        with opened() as store, sender(store, lambda record: post_event(settings, record)):
            wait_for(lambda: len(hook.accepted) == 2)
    assert [record["id"] for record in hook.accepted] == [1, 3]
    assert hook.headers["Authorization"] == "Basic bWU6cEBzcw=="


def test_the_events_command_keeps_names_as_text():
    names = ["=1+1", " @cmd", '../"门", <b>']
    assert "There is no history" in run("events", status=2).stderr
    with opened() as store:
        for name in names:
            add(store, camera=name)
    rows = csv.DictReader(
        io.StringIO(run("events", "--format", "csv", "--snapshots", "out").stdout)
    )
    assert [row["camera"] for row in rows] == [names[2], "' @cmd", "'=1+1"]
    assert len(list(Path("out").glob("*.jpg"))) == 3
    assert json.loads(run("events", "--format", "json", "--camera", names[0]).stdout)[0]["box"] == [
        1,
        2,
        3,
        4,
    ]
    assert len(run("events", "--limit", 2).stdout.splitlines()) == 3


def test_instances_that_share_a_folder_deliver_only_their_own_events():
    with opened() as store, sender(store, refuse, "ward", "ward.yaml") as first:
        first.send(add(store, to=[first.key]))
        wait_for(lambda: "It is away." in first.problem)
    for address, owner, expected in (("door", "door.yaml", []), ("corrected", "ward.yaml", [1])):
        got = []
        with opened() as store, sender(store, got.append, address, owner):
            pass
        assert [record["id"] for record in got] == expected


def test_deliveries_outlive_an_unexpected_error_and_a_flood_of_writes():
    got, surprises = [], [KeyError("S3CRET")]

    def deliver(record):
        if surprises:
            raise surprises.pop()
        got.append(record["id"])

    with opened() as store, sender(store, deliver) as outbox:
        outbox.send(add(store, to=[outbox.key]))
        assert "S3CRET" not in wait_for(lambda: outbox.problem)
        for _ in range(99):
            outbox.send(add(store, to=[outbox.key]))
        wait_for(lambda: len(got) == 100 and not outbox.problem)
    assert got == list(range(1, 101))


def test_with_no_history_an_event_is_kept_only_until_it_is_delivered():
    with opened(enabled=False) as store, sender(store, refuse) as outbox:
        add(store, to=[outbox.key])
        add(store)
    got = []
    with opened(enabled=False) as store, sender(store, got.append):
        pass
    assert ([record["id"] for record in got], ids()) == ([1], [])


def test_an_event_whose_snapshot_fails_is_stored():
    broken = Evidence(Frame(Jpeg(b"junk", (64, 64), "a frame")))
    with opened() as store, closing(History(store, EventSettings(), [], ExitStack())) as history:
        history.on_event(Event(dt.datetime.now(), "door", "rule", "face", 0.9, evidence=broken))
    assert [record["snapshot"] for record in stored()] == [False]


def test_a_csv_takes_no_more_memory_for_a_long_history():
    records = ({"id": number, "camera": "门" * 20} for number in range(100_000))
    tracemalloc.start()
    lines = sum(page.count(b"\n") for page in as_csv(records, ["id", "camera"]))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (lines, peak_bytes < 3e6) == (100_001, True)


def test_an_errcode_under_status_200_is_a_failure_with_its_explanation():
    def answer(request):
        request.rfile.read(int(request.headers["Content-Length"]))
        request.send_response(200)
        request.end_headers()
        request.wfile.write(b'{"errcode": 93000, "errmsg": "invalid key S3CRET-KEY"}')

    with RawServer(answer) as hook, pytest.raises(WatchError, match=r"93000 invalid key \.\.\.\)"):
        post_event(WebhookSettings(url=f"{hook.url}send?key=S3CRET-KEY"), {"id": 1})


def test_a_deleted_event_leaves_no_trace_of_its_pictures():
    with opened() as store:
        add(store, jpeg=b"A FACE" * 999, to=["webhook"])
        store.attach(1, "clip", b"A FACE" * 999)
        assert (store.mark_wrong(1, True), ids(wrong=True)) == (True, [1])
        assert (store.delete(1), store.delete(1), store.mark_wrong(1, True)) == (True, False, False)
        store.attach(1, "clip", b"A FACE")
    assert not any(b"A FACE" in path.read_bytes() for path in FOLDER.iterdir())


def test_a_count_that_moves_after_it_was_saved_is_still_one_person():
    clock = dt.datetime(2027, 1, 1, 8, 59)
    with opened() as store:
        store.count("=门", Tally(clock, "outcome", "not_compliant"))
        store.count("=门", Tally(clock, "in", "gate"))
        store.save()
        store.count("=门", Tally(clock, "outcome", "not_compliant", -1))
        store.count("=门", Tally(clock, "outcome", "corrected"))
        unsaved = report(store.reader(), Query())
        store.save()
    assert unsaved == report(Reader(FOLDER), Query())
    assert run("events", "--report", "--format", "csv").stdout.splitlines() == [
        "\ufeffday,camera,seen,compliant,corrected,not_compliant,compliance_percent,events,"
        "gate in,gate out",
        "2027-01-01,'=门,0,0,1,0,100,0,1,0",
    ]
