"""A model that is opened, checked and ready to be called on pictures."""

from __future__ import annotations

import os
from collections.abc import Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_app.bundles.bundle import Bundle, open_bundle
from edge_app.core.errors import WatchError
from edge_app.core.images import MAX_PIXELS, Content, LazyPicture, read_content
from edge_app.core.schema import parse
from edge_app.preprocess.dvpp_check import Preprocessor, open_preprocessor
from edge_app.runtime.choose import open_runtime
from edge_app.runtime.target import AscendSettings, EngineSettings
from edge_app.tasks import task_type

_TO_BGR = {1: cv2.COLOR_GRAY2BGR, 4: cv2.COLOR_BGRA2BGR}


class Model:
    """Runs a model on one picture at a time. Several threads may call it at once.

    `source` is a built-in name, a bundle's folder or a model file. `runtime`, `preprocess`,
    `ascend` and `min_score` are as in the configuration. `workers` is how many calls may run side
    by side on a CPU, and `threads` how many cores each may use, up to four; 0 is a third of them.
    With `unattended`, calls run on the CPU while the NPU's compiler is busy.

    >>> from edge_app.sources.demo import SAMPLE_PICTURE
    >>> with Model("mask", runtime="onnx") as model:
    ...     model(SAMPLE_PICTURE).labels
    ['face']
    """

    def __init__(
        self,
        source: str | os.PathLike[str] | Bundle = "mask",
        *,
        runtime: str = "auto",
        preprocess: str | Preprocessor = "auto",
        ascend: Mapping[str, Any] | AscendSettings | None = None,
        min_score: float | None = None,
        workers: int = 1,
        threads: int = 0,
        unattended: bool = False,
    ) -> None:
        keys: dict[str, Any] = {"runtime": runtime, "ascend": ascend, "min_score": min_score}
        if isinstance(preprocess, str):
            keys["preprocess"] = preprocess
        options = parse(EngineSettings, keys, "Model")
        self.bundle = source if isinstance(source, Bundle) else open_bundle(os.fspath(source))
        self.spec = self.bundle.spec
        self.min_score = self.spec.min_score if options.min_score is None else options.min_score
        with ExitStack() as opened:
            if isinstance(preprocess, str):
                preprocess = opened.enter_context(
                    open_preprocessor(options.preprocess, options.ascend.device_id)
                )
            self.runtime = open_runtime(
                self.bundle,
                options.runtime,
                options.ascend,
                max_workers=max(workers, 1),
                threads=max(threads, 0),
                unattended=unattended,
            )
            opened.enter_context(closing(self.runtime))
            self.task = task_type(self.spec)(
                self.spec, self.runtime, self.min_score, preprocess.resize
            )
            self._takes_jpeg = preprocess.takes_jpeg
            self._opened = opened.pop_all()

    @property
    def name(self) -> str:
        return self.bundle.name

    @property
    def labels(self) -> list[str]:
        """The classes that it knows, in the order of their numbers."""
        return list(self.spec.labels)

    def __call__(self, frame: NDArray[Any] | str | os.PathLike[str] | LazyPicture) -> Any:
        """A detector gives Detections, a classifier a Classification, a segmenter a Segmentation.

        `frame` is a picture's path, or a uint8 array in BGR, BGRA or grey.
        """
        return self.task(self._content_of(frame))

    def close(self) -> None:
        self._opened.close()

    def __enter__(self) -> Model:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _content_of(self, frame: object) -> Content:
        if isinstance(frame, LazyPicture):
            return frame
        if isinstance(frame, (str, os.PathLike)):
            return read_content(Path(frame).expanduser(), keep_jpeg=self._takes_jpeg)
        if not isinstance(frame, np.ndarray):
            raise WatchError(f"A frame is a NumPy array or a path, not {type(frame).__name__}.")
        if frame.dtype != np.uint8:
            raise WatchError(
                f"A frame must be uint8, not {frame.dtype}. Scale it to 0-255, and convert it "
                "with .astype('uint8')."
            )
        channels = {2: 1, 3: frame.shape[-1] if frame.ndim else 0}.get(frame.ndim)
        if channels not in (1, 3, 4) or not frame.size:
            raise WatchError(
                f"A frame is (height, width), with 1, 3 or 4 channels last, and not {frame.shape}."
            )
        if frame.shape[0] * frame.shape[1] > MAX_PIXELS:
            raise WatchError(f"A frame is over the limit of {MAX_PIXELS // 10**6} megapixels.")
        return (
            frame if channels == 3 else np.asarray(cv2.cvtColor(frame, _TO_BGR[channels]), np.uint8)
        )
