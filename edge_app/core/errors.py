"""The errors that users are meant to read, and how a command reports them."""

from __future__ import annotations

import io
import logging
import sys
from collections.abc import Callable, Iterable
from difflib import get_close_matches


class WatchError(Exception):
    """A failure whose message names the cause and, where there is one, the cure."""


class ModelError(WatchError):
    """A model could not be converted, loaded or run."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the choice nearest to a mistyped `word`, or else lists them all."""
    by_folded = {choice.casefold(): choice for choice in choices}
    nearest = get_close_matches(word.casefold(), by_folded, n=1)
    nearest = nearest or [choice for choice in by_folded if word.casefold() in choice.split("_")]
    if nearest:
        return f"Did you mean '{by_folded[nearest[0]]}'?"
    return f"Choose from: {', '.join(by_folded.values())}."


def run_command(command: Callable[[], int | None]) -> int:
    """Run a command-line program and give its exit status: 2 for bad input, with no traceback."""
    if isinstance(
        sys.stdout, io.TextIOWrapper
    ):  # A name that the locale lacks must not stop a run.
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.basicConfig(level=logging.WARNING, format="%(message)s")
    for package in ("edge_app", "train", "export"):
        logging.getLogger(package).setLevel(logging.INFO)
    try:
        return command() or 0
    except BrokenPipeError:
        return 0
    except (WatchError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
