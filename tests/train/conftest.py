import os

import pytest

from train.device import use_device


@pytest.fixture(scope="module", autouse=True)
def one_core():
    """At these sizes MindSpore's threads mostly wait for each other."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    use_device("CPU")
    yield
    os.sched_setaffinity(0, cores)
