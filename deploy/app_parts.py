"""Packs the app in parts that are named by their content, so that a push sends what changed."""

from __future__ import annotations

import hashlib
import io
import zipfile
from collections import defaultdict
from pathlib import Path

from deploy.wheels import ROOT


def pack_app(folder: Path) -> list[Path]:
    """A ZIP file for each built-in model, and one for the rest, which is pure Python."""
    members = defaultdict(list)
    for file in sorted((ROOT / "edge_app").rglob("*")):
        if file.is_file() and "__pycache__" not in file.parts:
            top, *below = file.relative_to(ROOT / "edge_app").parts
            members[below[0] if top == "models" else "code"].append(file)
    parts = []
    for name, files in members.items():
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:
            for file in files:  # With no dates or modes, the same files give the same bytes.
                entry = zipfile.ZipInfo(file.relative_to(ROOT).as_posix())
                archive.writestr(entry, file.read_bytes())
        parts.append(folder / f"{name}-{hashlib.sha256(packed.getvalue()).hexdigest()[:16]}.zip")
        parts[-1].write_bytes(packed.getvalue())
    return parts
