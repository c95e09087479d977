import io
import tracemalloc
from pathlib import Path

import av
import cv2
import numpy as np
import pytest

from edge_app.core.lettering import chinese_font, write_text
from edge_app.outputs.clips import Clips
from edge_app.outputs.messages import Evidence
from edge_app.sources.base import Frame
from tests.support import pictures
from tests.support.app import run, write_config
from tests.support.parts import missing


def frames_of(mp4):
    with av.open(io.BytesIO(mp4)) as video:
        assert video.streams.video[0].codec_context.name == "h264"
        return [frame.to_ndarray(format="gray") for frame in video.decode(video=0)]


def test_a_clip_spans_its_events_holds_still_frames_and_takes_bounded_memory():
    kept = {}
    clips = Clips(kept.__setitem__, pixelated=False)
    tracemalloc.start()
    for tenth in range(3000):
        if tenth % 80 == 0 or tenth > 995:
            picture = np.full((90, 160, 3), np.clip(tenth - 900, 0, 255), np.uint8)
            clips.add_frame("door", tenth / 10, Evidence(Frame(picture)))
        if tenth in (1000, 1010, 2990):
            clips.add_event("door", {"id": tenth})
        clips.advance("door", tenth / 10, live=False)
        if tenth == 1500:
            early_bytes = tracemalloc.get_traced_memory()[0]
    grown_bytes = tracemalloc.get_traced_memory()[0] - early_bytes
    tracemalloc.stop()
    clips.close()
    levels = [frame.mean() for frame in frames_of(kept[1000])]
    assert (len(levels), kept[1010] is kept[1000], grown_bytes < 100_000) == (71, True, True)
    assert [levels[n] for n in (0, 20, 30, 70)] == pytest.approx([60, 60, 100, 140], abs=3)
    assert len(frames_of(kept[2990])) == pytest.approx(40, abs=1)


def test_every_frame_of_a_clip_hides_the_faces():
    detail = {}
    for kind in ("plain", "pixelated"):
        events = {"clips": True, "snapshots": kind, "folder": kind}
        run("--config", write_config(camera="demo", events=events, runtime="onnx", save="a.avi"))
        run("events", "--folder", kind, "--snapshots", f"{kind}-saved")
        (clip,) = Path(f"{kind}-saved").glob("*.mp4")
        face = np.s_[110:200, 130:190]  # The masked one, who raises no event.
        edges = [cv2.Sobel(f[face], cv2.CV_32F, 1, 1) for f in frames_of(clip.read_bytes())]
        detail[kind] = [abs(frame).mean() for frame in edges]
    assert len(detail["pixelated"]) > 40
    assert max(detail["pixelated"]) < min(detail["plain"]) / 2


def test_chinese_names_are_drawn_as_themselves_even_at_the_edge():
    assert chinese_font() or missing("a Chinese font")
    drawn = []
    for text, origin in (
        ("门口", (5, 40)),
        ("走廊", (5, 40)),
        ("门口", (-20, 9)),
        ("门口", (500, 500)),
    ):
        drawn.append(pictures.bare()[:60, :90] * 0)
        write_text(drawn[-1], text, origin, 1, (255, 255, 255))
    assert [bool(canvas.any()) for canvas in drawn] == [True, True, True, False]
    assert (drawn[0] != drawn[1]).any()
