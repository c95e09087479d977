"""Pascal VOC: one XML file a picture."""

from __future__ import annotations

from pathlib import Path
from xml.etree import ElementTree

from edge_app.labels.records import Entry, Report
from edge_app.preprocess.geometry import Size


def read(root: Path, files: list[Path], report: Report) -> tuple[list[Entry], list[str]]:
    entries = []
    for path in files:
        if path.suffix.lower() != ".xml":
            continue
        try:
            annotation = ElementTree.parse(path).getroot()
            if annotation.tag.lower() == "annotation":
                entries.append(_entry(path, annotation))
        except (ElementTree.ParseError, ValueError, LookupError) as error:
            report.note("Skipped label files that cannot be read", f"{path}: {error}")
    return entries, []


def _entry(path: Path, annotation: ElementTree.Element) -> Entry:
    sides = [(annotation.findtext(f"size/{side}") or "").strip() for side in Size._fields]
    size = Size(*(int(side) if side.isdecimal() else 0 for side in sides))
    # Files get renamed in pairs and <filename> is left behind, so the XML's own name comes first.
    entry = Entry(path, [path.name, (annotation.findtext("filename") or "").strip()], size)
    for thing in annotation.findall("object"):
        left, top, right, bottom = (
            float(thing.findtext(f"bndbox/{edge}") or "nan")
            for edge in ("xmin", "ymin", "xmax", "ymax")
        )
        difficult = (thing.findtext("difficult") or "").strip() == "1"
        entry.add(thing.findtext("name") or "", (left, top, right, bottom), ignored=difficult)
    return entry
