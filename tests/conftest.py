import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from edge_app.runtime.lite_install import find_lite
from tests.support.parts import missing

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Models are converted once a run, away from the user's cache and desktop."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("PYTHONPATH", str(Path(__file__).parents[1]))
        for name in ("DISPLAY", "WAYLAND_DISPLAY", "NOTIFY_SOCKET", "AIPRO_WATCH_WEB_PASSWORD"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture(autouse=True)
def private_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("AIPRO_WATCH_STATE", str(tmp_path / "state"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def data():
    if "AIPRO_WATCH_DATA" not in os.environ:
        pytest.skip("AIPRO_WATCH_DATA is not set")
    return Path(os.environ["AIPRO_WATCH_DATA"])


@pytest.fixture(scope="session")
def lite():
    return find_lite() or missing("MindSpore Lite")
