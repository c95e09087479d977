"""Pictures for a segmenter: each has a mask of the same name, whose values are class numbers."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from edge_app.core.errors import WatchError
from edge_app.core.images import Picture, read_indices, read_upright_size
from edge_app.datasets.layout import DataFolder
from edge_app.datasets.records import LabelledSet, Report
from edge_app.datasets.repair import nearest_relative

UNLABELLED = 255
MASK_FOLDERS = ("masks", "mask", "labels", "annotations", "segmentationclass")


@dataclass(frozen=True)
class MaskedImage:
    path: Path
    mask_path: Path
    split: str | None

    def read_mask(self, classes: int, unlabelled: int | None) -> Picture:
        """Class numbers, with UNLABELLED for that value and for `unlabelled`."""
        mask = read_indices(self.mask_path)
        mask[mask == unlabelled] = UNLABELLED
        if (strays := mask[(mask >= classes) & (mask != UNLABELLED)]).size:
            raise WatchError(
                f"{self.mask_path} holds the value {strays[0]}, but the labels run from 0 to "
                f"{classes - 1}. Add a label for it, or name it as 'unlabelled'."
            )
        return mask


def read_masked(root: Path, labels: list[str]) -> LabelledSet[MaskedImage]:
    """Pair each picture below `root` with its mask, which is in a folder such as masks/."""
    folder, report = DataFolder(root), Report()
    pictures, masks = [], defaultdict(list)
    for path in folder.pictures:
        if any(name.lower() in MASK_FOLDERS for name in folder.folders_of(path)):
            masks[path.stem.casefold()].append(path)
        else:
            pictures.append(path)
    images = []
    for path in pictures:
        try:
            mask_path = _mask_of(path, masks[path.stem.casefold()])
        except WatchError as error:
            report.note("Left out pictures that have no usable mask", error)
            continue
        images.append(MaskedImage(path, mask_path, folder.split_of(path)))
    if not images:
        advice = f"{root} must hold pictures, and PNGs of the same names in a folder called masks."
        raise WatchError("\n".join([advice, *report.summary()]))
    return LabelledSet(labels, images, report)


def _mask_of(path: Path, candidates: list[Path]) -> Path:
    if not candidates:
        raise WatchError(f"{path} has none")
    mask_path = nearest_relative(candidates, set(path.parent.parts), path)
    if read_upright_size(mask_path) != read_upright_size(path):
        raise WatchError(f"{mask_path} is not of the size of {path}")
    return mask_path
