"""Times each feature through its command, on a small input and on a large one. It asserts nothing.

python -m tests.breadth VIDEO [NAME ...]
"""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from contextlib import redirect_stdout, suppress
from http.client import HTTPException
from pathlib import Path

import cv2
import numpy as np
import psutil
import rasterio

from edge_app.core.images import read_image
from edge_app.sources.demo import SAMPLE_PICTURE
from tests.endurance import counter
from tests.support.app import ROOT, RunningApp, run, write_config
from tests.support.parts import wait_for
from tests.support.pictures import jpeg, write_clip


def timed(what, *arguments, module="edge_app"):
    started = time.perf_counter()
    done = run(*arguments, module=module)
    print(f"{what}: {time.perf_counter() - started:.2f} s", flush=True)
    return done


def encoded(source, name, *options):
    command = ["ffmpeg", "-v", "error", "-y", "-i", source, *options, "-preset", "veryfast", name]
    subprocess.run([*map(str, command)], check=True)
    return name


def usage(video):
    for module in ("edge_app", "train", "export"):
        timed(f"{module} --help", "--help", module=module)
    timed("one picture, first time", "--camera", SAMPLE_PICTURE)
    timed("one picture", "--camera", SAMPLE_PICTURE)


def sizes(video):
    run("--camera", video)
    for height in (480, 1080, 2160):
        clip = encoded(video, f"{height}.mp4", "-vf", f"scale=-2:{height}", "-frames:v", 150)
        timed(f"150 frames at {height}p", "--camera", clip, "--results", "results.jsonl")
        timed("  drawn and saved", "--camera", clip, "--save", "saved.mp4")


def crowd(video):
    face = cv2.resize(read_image(SAMPLE_PICTURE)[10:210, 70:250], (64, 72))
    for count in (20, 200):
        picture = np.full((720, 1280, 3), 120, np.uint8)
        for number in range(count):
            row, column = divmod(number, 20)
            picture[72 * row : 72 * row + 72, 64 * column : 64 * column + 64] = face
        write_clip("crowd.avi", [np.roll(picture, n % 3, axis=0) for n in range(300)])
        clip = encoded("crowd.avi", "crowd.mp4", "-pix_fmt", "yuv420p")
        timed(f"300 frames of {count} faces", "--camera", clip, "--results", "results.jsonl")
        last = json.loads(Path("results.jsonl").read_text().splitlines()[-1])
        print(f"  {len(last['detections'])} found")
        timed("  drawn and saved", "--camera", clip, "--save", "saved.mp4")


def labelled_folder(video, count):
    folder = Path(f"pictures{count}")
    if not folder.exists():
        folder.mkdir()
        data = jpeg(cv2.resize(cv2.VideoCapture(str(video)).read()[1], (640, 360)))
        (folder / "classes.txt").write_text("face")
        for number in range(count):
            (folder / f"{number}.jpg").write_bytes(data)
            (folder / f"{number}.txt").write_text("0 0.5 0.5 0.2 0.3\n" * 5)
    return folder


def folders(video):
    for count in (1000, 10_000):
        timed(f"{count} pictures", "--camera", labelled_folder(video, count), "--results", "r")


def labels(video):
    for count in (1000, 10_000):
        source = labelled_folder(video, count)
        for form in ("voc", "coco", "yolo"):
            timed(
                f"{count} labels to {form}", "convert", source, form + str(count), "--format", form
            )
            source = form + str(count)


def cameras(video):
    for count in (1, 8):
        config = write_config(camera=[{"source": str(video), "name": n} for n in range(count)])
        timed(f"{count} cameras", "--config", config, "--results", "results.jsonl")


def viewers(video, seconds=5):
    def watch(url):
        with (
            suppress(OSError, HTTPException),
            urllib.request.urlopen(url + "api/cameras/0/video.mjpg") as stream,
        ):
            while stream.read(1 << 16):
                pass

    rates = {}
    with redirect_stdout(None), RunningApp("--camera", "demo", "--every-frame", "--web", 0) as app:
        wait_for(lambda: app.states() == ["watching"])
        for count, more in ((0, 0), (1, 1), (5, 4)):
            for _ in range(more):
                threading.Thread(target=watch, args=(app.url,), daemon=True).start()
            time.sleep(1)
            before = counter(app, "frames_analysed")
            time.sleep(seconds)
            rates[count] = (counter(app, "frames_analysed") - before) / seconds
    for count, rate in rates.items():
        print(f"{count} viewers: {rate:.0f} frames/s")


def export(video):
    for name in ("mask", "scene"):
        timed(f"export {name}", "--ckpt_file", name, "--file_name", f"new-{name}", module="export")


def rules(video):
    for count in (1, 100):
        zones = [[[n / 200, 0], [1, 0], [1, 1]] for n in range(count)]
        keys = {
            "rules": [{"name": n, "labels": "face", "zone": zone} for n, zone in enumerate(zones)],
            "lines": [{"name": n, "points": zone[::2]} for n, zone in enumerate(zones)],
        }
        timed(f"{count} rules and lines", "--config", write_config(camera=str(video), **keys))
        with redirect_stdout(None), RunningApp("--camera", "demo", "--web", 0) as app:
            wait_for(lambda: app.states() == ["watching"])
            started = time.perf_counter()
            app.change("PUT", "rules", keys)
            wait_for(lambda: len(app.api("status")["cameras"][0]["rules"]) == count)  # noqa: B023
            seconds = time.perf_counter() - started
        print(f"  saved through the API, and in force: {seconds:.2f} s")


def clips(video):
    for is_on in (False, True):
        config = write_config(camera=str(video), motion=True, events={"clips": is_on})
        timed(f"the history, with clips {is_on}", "--config", config)


def collect(video):
    for count in (10, 1000):
        timed(f"collect {count}", "collect", count, "--camera", video, "--count", count)


def maps(video):
    picture = cv2.resize(read_image(SAMPLE_PICTURE), (1098, 1098)).transpose(2, 0, 1)
    for repeats in (1, 10):
        side, place = 1098 * repeats, rasterio.Affine(10, 0, 399960, 0, -10, 4500000)
        with rasterio.open(
            "a.tif", "w", "GTiff", side, side, 4, "EPSG:32650", place, "uint16"
        ) as file:
            for band in range(4):
                file.write(np.tile(picture[band % 3], (repeats, repeats)) * np.uint16(9), band + 1)
        for saved in ("classes.tif", "map.png"):
            command = [sys.executable, "-m", "edge_app", "map", "a.tif", "--bands", "3,2,1"]
            command += ["--save", saved, "--results", "tiles.geojson"]
            started, peak_bytes = time.perf_counter(), 0
            with psutil.Popen(command, stdout=subprocess.DEVNULL) as app:
                while app.poll() is None:
                    with suppress(psutil.Error):
                        family = (p.memory_full_info().pss for p in (app, *app.children()))
                        peak_bytes = max(peak_bytes, sum(family))
                    time.sleep(0.2)
            seconds, megabytes = time.perf_counter() - started, peak_bytes / 1e6
            print(f"{side} px to {saved}: {seconds:.1f} s, {megabytes:.0f} MB, exit {app.poll()}")


PARTS = {
    f.__name__: f
    for f in (
        usage,
        sizes,
        crowd,
        folders,
        labels,
        cameras,
        viewers,
        export,
        rules,
        clips,
        collect,
        maps,
    )
}

if __name__ == "__main__":
    video = Path(sys.argv[1]).absolute()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ.update(AIPRO_WATCH_STATE=f"{folder}/state", PYTHONPATH=str(ROOT))
        for name in sys.argv[2:] or PARTS:
            PARTS[name](video)
