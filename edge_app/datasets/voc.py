"""Pascal VOC: one XML file a picture."""

from __future__ import annotations

import re
from collections import defaultdict
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from edge_app.core.errors import WatchError
from edge_app.core.files import read_text
from edge_app.core.geometry import Size
from edge_app.datasets.records import Entry, LabelledImage, Report, turned

EDGES = ("xmin", "ymin", "xmax", "ymax")


def read(root: Path, files: list[Path], report: Report) -> tuple[list[Entry], list[str]]:
    entries = []
    for path in files:
        if path.suffix.lower() != ".xml":
            continue
        try:
            annotation = _parse(path)
            if annotation.tag.lower() == "annotation":
                entries.append(_entry(path, annotation))
        except (WatchError, ElementTree.ParseError, ValueError, LookupError) as error:
            report.note("Skipped label files that cannot be read", f"{path}: {error}")
    return entries, []


def _parse(path: Path) -> ElementTree.Element:
    """Expat reads no multi-byte encoding but Unicode's, so one that is declared is decoded here."""
    data = path.read_bytes()
    if declared := re.match(rb"""<\?xml[^>]*encoding=["']([\w-]+)""", data):
        return ElementTree.fromstring(data.decode(declared[1].decode()))
    try:
        return ElementTree.fromstring(data)
    except ElementTree.ParseError:
        read_text(path)  # This names the encoding, if that is the cause.
        raise


def _entry(path: Path, annotation: ElementTree.Element) -> Entry:
    sides = [(annotation.findtext(f"size/{side}") or "").strip() for side in Size._fields]
    size = Size(*(int(side) if side.isdecimal() else 0 for side in sides))
    # Files get renamed in pairs and <filename> is left behind, so the XML's own name comes first.
    entry = Entry(path, [path.name, (annotation.findtext("filename") or "").strip()], size)
    for thing in annotation.findall("object"):
        left, top, right, bottom = (
            float(thing.findtext(f"bndbox/{edge}") or "nan") for edge in EDGES
        )
        degrees = float(thing.findtext("attributes/attribute[name='rotation']/value") or 0)
        difficult = (thing.findtext("difficult") or "").strip() == "1"
        entry.add(
            thing.findtext("name") or "",
            turned((left, top, right, bottom), degrees),
            ignored=difficult,
        )
    return entry


def write(folder: Path, images: dict[str, LabelledImage], labels: list[str]) -> None:
    """JPEGImages, Annotations, and a list for each split in ImageSets/Main."""
    annotations, lists = folder / "Annotations", folder / "ImageSets" / "Main"
    annotations.mkdir()
    lists.mkdir(parents=True)
    stems = defaultdict(list)
    for name, image in images.items():
        image.copy_to(folder / "JPEGImages" / name)
        stem = Path(name).stem
        stems[image.split_folder].append(f"{stem}\n")
        size = {**image.size._asdict(), "depth": 3}
        root = _element("annotation", {"folder": "JPEGImages", "filename": name, "size": size})
        for box, class_id, ignored in image.rows():
            thing = {"name": labels[class_id], "pose": "Unspecified", "truncated": 0}
            edges = {edge: f"{value:.10g}" for edge, value in zip(EDGES, box)}
            root.append(_element("object", {**thing, "difficult": int(ignored), "bndbox": edges}))
        ElementTree.indent(root)
        ElementTree.ElementTree(root).write(annotations / f"{stem}.xml", "utf-8")
    for split, lines in stems.items():
        (lists / f"{split}.txt").write_text("".join(lines), encoding="utf-8")


def _element(tag: str, content: Any) -> ElementTree.Element:
    element = ElementTree.Element(tag)
    if isinstance(content, dict):
        element.extend([_element(*pair) for pair in content.items()])
    else:
        element.text = str(content)
    return element
