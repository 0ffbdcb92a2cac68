import io
import os
import socket
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import settings

from signing_at_scale import Pipeline
from signing_at_scale.cli.main import main
from signing_at_scale.motion.lexicon import bundled_lexicons
from signing_at_scale.pose.sequence import Pose

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def pipeline():
    return Pipeline.load(device="cpu")


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("SIGNING_AT_SCALE_DATA", "/nowhere")).expanduser()
    if not (folder / "phoenix14t").is_dir():
        pytest.skip("needs the real data: set SIGNING_AT_SCALE_DATA")
    return folder


@pytest.fixture(scope="session")
def opencv():
    return pytest.importorskip("cv2", reason="MediaPipe's OpenCV needs libGL", exc_type=ImportError)


@pytest.fixture
def sign():
    """A real two-handed sign with every joint known, in pixels."""
    points = bundled_lexicons()[0].find("REGEN")[0].pose.points
    return Pose(points, np.ones(points.shape[:2], np.float32)).framed()


@pytest.fixture
def run(capsys, monkeypatch):
    """Runs the command line in this process."""

    def run(*arguments, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        status = main(list(map(str, arguments)))
        return SimpleNamespace(status=status, **capsys.readouterr()._asdict())

    return run


@pytest.fixture
def unused_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]
