"""python -m edge_app install-lite"""

from __future__ import annotations

from typing import Any

from edge_app.runtime.lite_install import find_lite, install_lite


def run(options: dict[str, Any]) -> None:
    if not options.get("wheel") and (python := find_lite()):
        print(f"MindSpore Lite is already installed, under {python}.")
    else:
        print(f"Installed MindSpore Lite {install_lite(options.get('wheel'))}.")
