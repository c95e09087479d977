"""A run's history, as a table and a chart."""

from __future__ import annotations

import csv
from pathlib import Path

from matplotlib.figure import Figure


def write_history(history: list[dict[str, float]], folder: Path) -> None:
    """Write history.csv and history.png. Names that start with `val_` get their own panel."""
    names = list(dict.fromkeys(name for row in history for name in row))
    with (folder / "history.csv").open("w", newline="", encoding="utf-8") as file:
        table = csv.DictWriter(file, names)
        table.writeheader()
        table.writerows({name: f"{value:.5g}" for name, value in row.items()} for row in history)

    figure = Figure(figsize=(11, 4), layout="constrained")
    training, validation = figure.subplots(1, 2)
    for name in names[1:]:
        points = zip(*((row["epoch"], row[name]) for row in history if name in row))
        if name.startswith("val_"):
            validation.plot(*points, marker="o", label=name.removeprefix("val_"))
        else:
            training.plot(*points, label=name)
    for axes, title in ((training, "Training"), (validation, "Validation")):
        axes.set(title=title, xlabel="epoch")
        axes.grid(alpha=0.3)
        axes.legend(fontsize="small")
    figure.savefig(folder / "history.png")
