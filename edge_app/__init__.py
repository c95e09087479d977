"""AIpro Watch: a camera watches, a model judges, and a pin, a screen or a message says so."""

import os

# Read when OpenCV loads. Its own messages would repeat ours, and can quote a camera's password.
os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")

__version__ = "0.1.0"
