"""A picture file, or a folder of them."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Generator
from pathlib import Path

from edge_app.core.errors import WatchError
from edge_app.core.images import IMAGE_SUFFIXES, is_image, list_files, read_content
from edge_app.sources.base import Frame, Source, SourceError

log = logging.getLogger(__name__)


class Stills(Source):
    """Pictures in natural order, a second apart. An unreadable one is reported and skipped."""

    frames_per_second = 1.0

    def __init__(self, path: Path) -> None:
        self.path = path
        files = list_files(path) if path.is_dir() else [path]
        self._files = list(filter(is_image, files))
        self._others = Counter(
            file.suffix.lower() or "no suffix" for file in files if not is_image(file)
        )
        if not self._files:
            raise SourceError(f"{path} holds no pictures ({', '.join(sorted(IMAGE_SUFFIXES))}).")

    def frames(self) -> Generator[Frame, None, None]:
        if self._others:
            kinds = ", ".join(f"{count} {suffix}" for suffix, count in self._others.most_common(8))
            log.warning(
                "Skipped files that are not pictures of a kind that can be read: %s.", kinds
            )
        count = 0
        for file in self._files:
            try:
                picture = read_content(file, keep_jpeg=self.keep_jpeg)
            except WatchError as error:
                if file == self.path:
                    raise SourceError(str(error)) from error
                log.warning("Skipped: %s", error)
                continue
            yield Frame(picture, float(count), file)
            count += 1
        if not count:
            raise SourceError(f"No picture in {self.path} can be read.")
