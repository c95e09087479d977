"""Pictures and clips for tests, all cut from the demo."""

from functools import cache

import cv2

from edge_app.sources.demo import Demo


@cache
def demo_pictures():
    return [frame.picture for frame in Demo().frames()]


def bare():
    """One bare face and one masked one."""
    return demo_pictures()[60].copy()


def masked():
    """Two masked faces."""
    return demo_pictures()[120].copy()


def jpeg(picture):
    return cv2.imencode(".jpg", picture)[1].tobytes()


def write_clip(path, pictures, rate=15, codec="MJPG"):
    writer = cv2.VideoWriter(
        str(path), cv2.VideoWriter.fourcc(*codec), rate, pictures[0].shape[1::-1]
    )
    for picture in pictures:
        writer.write(picture)
    writer.release()
    return path
