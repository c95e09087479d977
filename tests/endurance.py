"""Measurements under load, against real servers on loopback. They print figures and assert nothing.

python -m tests.endurance streams VIDEO | recovery VIDEO | gating VIDEO | cost VIDEO... |
    start VIDEO | privacy PICTURES COCO.json | soak | history | clips VIDEO... |
    without PICTURES PERSON_MODEL HELMET_MODEL
"""

import os
import shutil
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, closing
from functools import partial
from itertools import product
from pathlib import Path

import cv2
import numpy as np
import psutil
import yaml
from prometheus_client.parser import text_string_to_metric_families

from edge_app.bundles.bundle import BUILT_IN
from edge_app.config import load_config
from edge_app.core.images import read_image
from edge_app.datasets import read_labelled
from edge_app.history.database import open_for_writing
from edge_app.history.reading import Reader
from edge_app.outputs.base import Output
from edge_app.outputs.registry import open_outputs
from edge_app.watch.assembly import assemble
from edge_app.watch.plan import make_plan
from tests.support import pictures
from tests.support.app import ROOT, RunningApp, fetch, is_gone, results, write_config
from tests.support.parts import wait_for
from tests.support.servers import Broker, MjpegCamera, RtspServer, Webhook, as_h264


class Collector(Output):
    name = "collector"

    def __init__(self):
        self.results = []

    def on_result(self, result):
        self.results.append(result)


def streams(video, seconds=30):
    """Four RTSP streams at 15 frames/s, with every frame analysed."""
    collector = Collector()
    with RtspServer(as_h264(video, "clip.mp4"), "abcd") as server:
        plan = make_plan(
            load_config(None, {"camera": server.urls, "every_frame": True, "runtime": "lite-cpu"})
        )
        with assemble(plan, lambda setup: [*open_outputs(setup), collector]) as pipeline:
            threading.Timer(seconds + 10, pipeline.stop).start()
            pipeline.run()
    steady = [result for result in collector.results if result.seconds > 10]
    for url in plan.sources:
        numbers = [result.index for result in steady if result.camera == url and result.analysed]
        print(f"{url}: {len(numbers)} of {numbers[-1] - numbers[0] + 1} frames analysed")
    print(
        "latency ms (50%, 95%, 100%):",
        np.percentile([r.latency_seconds * 1000 for r in steady], [50, 95, 100]).round(),
    )


def recovery(video):
    """Seconds from each mishap to the fault, and from its end to watching again."""
    with (
        RtspServer(as_h264(video, "clip.mp4")) as server,
        RunningApp("--camera", server.urls[0], "--web", 0) as app,
    ):

        def timed(what, action, condition):
            started = time.monotonic()
            action()
            wait_for(condition, 60, every=0.05)
            print(f"{what}: {time.monotonic() - started:.1f} s")

        def is_state(state):
            return lambda: app.states() == [state]

        timed("start", lambda: None, is_state("watching"))
        timed("server killed", server.kill, is_state("fault"))
        time.sleep(10)
        timed("server back", server.start, is_state("watching"))
        timed(
            "server silent", lambda: server.process.send_signal(signal.SIGSTOP), is_state("fault")
        )
        time.sleep(10)
        timed("server back", lambda: (server.kill(), server.start()), is_state("watching"))

        def strike_workers(number):
            workers = app.children()
            for worker in workers:
                worker.send_signal(number)
            wait_for(lambda: all(map(is_gone, workers)))
            count = counter(app, "frames_analysed")
            wait_for(lambda: counter(app, "frames_analysed") > count + 3)

        for number in (signal.SIGKILL, signal.SIGSTOP):
            time.sleep(2)
            timed(
                f"workers replaced after {number.name}",
                partial(strike_workers, number),
                lambda: True,
            )


def cost(*videos, seconds=40):
    """The CPU time of a default 1080p camera, and of FFmpeg decoding the same stream meanwhile."""
    for video in videos:
        clip = as_h264(
            video, "clip.mp4", "-vf", "scale=1920:1080", "-r", "25", "-g", "50", "-t", "20"
        )
        with RtspServer(clip) as server:
            decode = [
                "ffmpeg",
                "-nostdin",
                "-v",
                "quiet",
                "-threads",
                "1",
                "-rtsp_transport",
                "tcp",
            ]
            with (
                RunningApp("--camera", server.urls[0]) as app,
                subprocess.Popen([*decode, "-i", server.urls[0], "-f", "null", "-"]) as floor,
            ):
                time.sleep(8)
                families = (
                    [psutil.Process(app.process.pid), *app.children()],
                    [psutil.Process(floor.pid)],
                )
                ours, theirs = cpu_percent(families, seconds)
                floor.kill()
        print(f"{video.name}: {ours:.1f}% of a core, against {theirs:.1f}%: {ours / theirs:.2f}")


def clips(*videos, seconds=40):
    """The CPU time of two apps on one 1080p stream at once, with clips and without."""
    for video in videos:
        clip = as_h264(video, "clip.mp4", "-vf", "scale=1920:1080", "-r", "25", "-t", "20")
        with RtspServer(clip) as server, ExitStack() as running:
            families = []
            for is_on in (True, False):
                events = {"clips": is_on, "folder": f"clips-{is_on}"}
                config = write_config(camera=server.urls[0], events=events).replace(f"{is_on}.yaml")
                app = running.enter_context(RunningApp("--config", config))
                time.sleep(4)
                families.append([psutil.Process(app.process.pid), *app.children()])
            on, off = cpu_percent(families, seconds)
        print(f"{video.name}: {on:.1f}% of a core, against {off:.1f}%: {on / off:.2f}")


def cpu_percent(families, seconds):
    """Of a core, for each list of processes."""
    spent = []
    for pause in (seconds, 0):
        spent.append([sum(sum(p.cpu_times()[:2]) for p in family) for family in families])
        time.sleep(pause)
    return np.diff(spent, axis=0)[0] * 100 / seconds


def without(folder, people, helmets):
    """Single pictures, by whether any head in them is labelled bare."""
    data = read_labelled(folder)
    is_bare = {str(i.path): data.labels.index("head") in i.class_id for i in data.images}
    rule = {"name": "no-helmet", "labels": "person", "without": "helmet"}
    config = write_config(camera=str(folder), model=[str(people), str(helmets)], rules=rule)
    lines = results("--config", config)
    for bare, kind in ((True, "a bare head"), (False, "only helmets")):
        alerts = [bool(line["alerts"]) for line in lines if is_bare[line["path"]] == bare]
        print(f"Pictures with {kind}: {sum(alerts)} of {len(alerts)} alert")


def start(video):
    """Sixteen RTSP cameras at 5 frames/s with a key frame every 2 s, beside four silent ones."""
    clip = as_h264(video, "clip.mp4", "-r", "5", "-g", "10")
    with RtspServer(clip) as server, socket.create_server(("127.0.0.1", 0)) as silent:
        for dead in (0, 4):
            sources = [f"rtsp://127.0.0.1:{silent.getsockname()[1]}/"] * dead + server.urls * 16
            cameras = [{"name": n, "source": source} for n, source in enumerate(sources)]
            started = time.monotonic()
            with RunningApp("--config", write_config(camera=cameras, web=0)) as app:
                wait_for(lambda: app.states().count("watching") == 16, every=0.1)
                took = time.monotonic() - started
                time.sleep(15)
                later = app.states().count("watching")
            print(
                f"{dead} silent: all watched after {took:.1f} s, and {later} still are 15 s later"
            )


def privacy(folder, labels, count=200):
    """How many labelled faces of 16 px or more keep their fine detail in the stored snapshots."""
    images = read_labelled(folder, label_file=labels).images[::10][:count]
    rules = [{"name": "any", "labels": ["face", "mask"], "event_per": "alert", "min_score": 0.05}]
    Path("in").mkdir()
    for number, image in enumerate(images):
        Path(f"in/{number}.jpg").symlink_to(image.path)

    def detail(picture):
        grey = picture.mean(axis=2, dtype=np.float32)
        return grey - cv2.GaussianBlur(grey, (0, 0), 1.5)

    for kind in ("plain", "pixelated"):
        events = {"folder": kind, "snapshots": kind}
        lines = results("--config", write_config(camera="in", rules=rules, events=events))
        alerted = [images[line["frame"]] for line in lines if line["alerts"]]
        likeness = []
        for number, image in enumerate(alerted, 1):
            stored = cv2.imdecode(
                np.frombuffer(Reader(Path(kind)).attachment("snapshot", number), np.uint8), 1
            )
            both = detail(stored), detail(cv2.resize(read_image(image.path), stored.shape[1::-1]))
            for box in image.xyxy[~image.narrower_than(16)] * stored.shape[1] / image.size.width:
                left, top, right, bottom = box.round().astype(int)
                faces = [part[top:bottom, left:right].ravel() for part in both]
                likeness.append(np.nan_to_num(np.corrcoef(faces)[0, 1]))
        sharp = np.count_nonzero(np.greater(likeness, 0.5))
        print(f"{kind}: {sharp} of {len(likeness)} faces are sharp, in {len(alerted)} snapshots")


def gating(video):
    for flag in ("--no-motion", "--motion"):
        lines = results("--camera", video, flag)
        changes = [
            b["time"] for a, b in zip([{"alerts": []}, *lines], lines) if a["alerts"] != b["alerts"]
        ]
        print(f"{flag}: {len(lines)} inferences; alerts raised and cleared at {changes}")


def counter(app, name):
    families = text_string_to_metric_families(fetch(app.url + "metrics")[1].decode())
    return sum(
        s.value for family in families for s in family.samples if s.name == f"aipro_{name}_total"
    )


def soak(frames=200_000):
    """Every output is on. The pictures and the model's input are small, to take minutes."""
    path = shutil.copytree(BUILT_IN / "mask", Path("small")) / "model.yaml"
    spec = yaml.safe_load(path.read_text())
    spec["input"]["shapes"] = [[96, 64]]
    path.write_text(yaml.safe_dump(spec))
    small = [
        cv2.resize(picture[130:400, 500:900], (96, 64), interpolation=cv2.INTER_AREA)
        for picture in pictures.demo_pictures()
    ]
    scene = [small[60]] * 1500 + [small[0]] * 3500
    with MjpegCamera(*scene, rate=10**6) as camera, Broker() as broker, Webhook() as hook:
        config = write_config(
            camera=camera.url,
            model="small",
            every_frame=True,
            gpio=16,
            web=0,
            results="results.jsonl",
            mqtt={"host": "127.0.0.1", "port": broker.port},
            webhook=hook.url,
        )
        with RunningApp("--config", config) as app:
            for goal in range(frames // 10, frames + 1, frames // 10):
                while counter(app, "frames_analysed") < goal:
                    fetch(app.url + "api/cameras/0/picture.jpg")
                    app.api("events")
                    time.sleep(0.5)
                family = [psutil.Process(app.process.pid), *app.children()]
                memory = sum(process.memory_full_info().pss for process in family) / 1e6
                threads, files = (
                    sum(map(count, family))
                    for count in (psutil.Process.num_threads, psutil.Process.num_fds)
                )
                print(
                    f"{goal} frames: {memory:.1f} MB, {threads} threads, {files} files, "
                    f"{len(hook.accepted)} events",
                    flush=True,
                )


def history(count=100_000):
    """Milliseconds for each request, as the median of five."""
    now = time.time()
    with closing(open_for_writing(Path("state"))) as database, database:
        for number in range(1, count + 1):
            at = now - (count - number) * 20
            row = time.strftime("%Y-%m-%dT%H:%M:%S", time.localtime(at)), at, f"camera {number % 4}"
            database.execute(
                "INSERT INTO events VALUES (NULL, ?, ?, 0, ?, 'no-mask', 'face', 0.9, '[1, 2, 3, "
                "4]')",
                row,
            )
            database.execute("INSERT INTO snapshots VALUES (?, zeroblob(4000))", (number,))
        for hour, camera in product(range(365 * 24), range(8)):
            key = time.strftime("%Y-%m-%dT%H:00", time.gmtime(now - hour * 3600)), camera
            database.execute("INSERT INTO counts VALUES (?, ?, 'face', 9)", key)
            for kind, name in (("outcome", "compliant"), ("outcome", "corrected"), ("event", "r")):
                database.execute("INSERT INTO tallies VALUES (?, ?, ?, ?, 3)", (*key, kind, name))
    day = time.strftime("%Y-%m-%d", time.localtime(now - count * 19))
    with RunningApp("--config", write_config(camera="demo", web=0, events=True)) as app:
        for path in (
            "status",
            "events",
            "events?camera=nowhere",
            f"events?until={day}",
            "events/5/snapshot.jpg",
            "counts",
            f"report?since={day}",
            "report",
            "report.csv",
            "names",
            "events.csv",
        ):
            times = []
            for _ in range(5):
                started = time.perf_counter()
                status, body = fetch(f"{app.url}api/{path}")
                times.append(time.perf_counter() - started)
            print(
                f"/api/{path}: {statistics.median(times) * 1000:.0f} ms, status {status}, "
                f"{len(body)} bytes"
            )


if __name__ == "__main__":
    name, *videos = sys.argv[1:]
    videos = [Path(video).absolute() for video in videos]
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ.update(AIPRO_WATCH_STATE=f"{folder}/state", PYTHONPATH=str(ROOT))
        {
            f.__name__: f
            for f in (
                streams,
                recovery,
                gating,
                cost,
                clips,
                without,
                start,
                privacy,
                soak,
                history,
            )
        }[name](*videos)
