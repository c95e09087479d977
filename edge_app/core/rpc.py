"""The helper's side of a Child's protocol: pickles in a pipe each way, arrays in shared memory.

A helper may run under another interpreter than the app's, so this imports only NumPy, and keeps
to Python 3.7.
"""

from __future__ import annotations

import mmap
import pickle
import sys
from typing import Any, Sequence

import numpy as np

SHARED_BYTES = 1 << 29
PICKLE_PROTOCOL = 4
"""The newest that Python 3.7 reads."""


def put_arrays(memory: mmap.mmap, arrays: Sequence[Any]) -> list[Any]:
    """Copy arrays into shared memory, and give what `get_arrays` needs to find them."""
    layout, offset = [], 0
    for array in arrays:
        layout.append((array.shape, array.dtype.char, offset))
        np.ndarray(array.shape, array.dtype, memory, offset)[...] = array
        offset += -(-array.nbytes // 64) * 64
    return layout


def get_arrays(memory: mmap.mmap, layout: Sequence[Any]) -> list[Any]:
    return [np.ndarray(shape, dtype, memory, offset) for shape, dtype, offset in layout]


def serve(service: object) -> None:
    """Answer requests until the app hangs up. Each method gives a value and a list of arrays."""
    requests_fd, replies_fd, memory_fd = map(int, sys.argv[-3:])
    memory = mmap.mmap(memory_fd, SHARED_BYTES)
    with open(requests_fd, "rb") as requests, open(replies_fd, "wb", 0) as replies:
        while requests.peek():
            method, options, layout = pickle.load(requests)
            try:
                value, arrays = getattr(service, method)(*get_arrays(memory, layout), **options)
                reply = "", value, put_arrays(memory, arrays)
            except Exception as error:  # The app decides what a failure means.
                reply = str(error) or repr(error), None, []
            pickle.dump(reply, replies, PICKLE_PROTOCOL)
