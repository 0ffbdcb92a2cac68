"""`data download` against a loopback server, and `data prepare` on invented and on real files."""

import gzip
import hashlib
import pickle
import sqlite3
import threading
import time
import zipfile
from contextlib import closing
from email.utils import formatdate
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import numpy as np
import pytest

from signing_at_scale import read_pose
from signing_at_scale.base.media import frame_rate, write_video
from signing_at_scale.base.tables import read_table, write_table
from signing_at_scale.data import downloads
from signing_at_scale.data.corpus import Timing, read_corpus
from signing_at_scale.data.preparation import how2sign_clips, muensterland_words
from signing_at_scale.data.signers import signer_clips
from signing_at_scale.data.timings import decode_timings, read_alignments


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A server of `files`, which become the pinned sources, and a new data folder."""
    state = SimpleNamespace(
        files={}, requests=[], refusals=[], cut=None, most=None, ranges=True, root=tmp_path / "data"
    )

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.requests.append(self.headers["Range"])
            if state.refusals:
                status, wait = state.refusals.pop(0)
                self.send_response(status)
                if wait:
                    self.send_header("Retry-After", wait)
                return self.end_headers()
            content = state.files.get(self.path.removeprefix("/owner/repo/abc/"))
            if content is None:
                return self.send_error(404)
            start = int(self.headers["Range"][6:-1]) if self.headers["Range"] and state.ranges else 0
            if start >= len(content):
                return self.send_error(416)
            self.send_response(206 if start else 200)
            self.send_header("Content-Length", str(len(content) - start))
            self.end_headers()
            return self.wfile.write(content[start : state.cut][: state.most])

        def log_message(self, *arguments):
            pass

    def pin(name, files):
        state.files = dict(files)
        rows = [
            (name, "owner/repo", "abc", path, hashlib.sha256(content).hexdigest()) for path, content in files.items()
        ]
        write_table(tmp_path / "sources.csv", ["set", "github_repo", "commit", "path", "sha256"], rows)

    monkeypatch.setattr(downloads, "asset", lambda name: tmp_path / name)
    monkeypatch.setenv("SIGNING_AT_SCALE_DATA", str(state.root))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        state.pin, state.options = pin, ["--mirror", f"http://127.0.0.1:{server.server_port}"]
        yield state
        server.shutdown()


CONTENT = bytes(range(256)) * 40


def test_nothing_is_fetched_before_the_terms_are_accepted(run, mirror):
    mirror.pin("how2sign", {"a.mp4": CONTENT})
    result = run("data", "download", "how2sign", *mirror.options)
    assert result.status == 2 and "CC BY-NC 4.0" in result.err and "--accept" in result.err and not mirror.requests
    assert "how2sign: not ready: 0 of 1 files" in run("data").out


@pytest.mark.parametrize("ranges", [True, False])
def test_a_broken_download_resumes(run, mirror, ranges):
    mirror.pin("how2sign", {"a.mp4": CONTENT})
    command = ["data", "download", "how2sign", "--accept", "--no-prepare", *mirror.options]
    mirror.cut, mirror.ranges, path = 1000, ranges, mirror.root / "downloads" / "how2sign" / "a.mp4"
    assert "to resume" in run(*command).err and not path.exists()
    mirror.cut, mirror.requests = None, []
    assert run(*command).status == 0 and path.read_bytes() == CONTENT
    assert "fetched 0 of 1" in run(*command).err and mirror.requests == ["bytes=1000-"]
    path.replace(path.with_name("a.mp4.part"))  # killed after the last byte
    assert run(*command).status == 0 and path.read_bytes() == CONTENT


@pytest.fixture
def waits(monkeypatch):
    """The seconds that urllib3 would have slept."""
    slept = []
    monkeypatch.setattr("urllib3.util.retry.time", SimpleNamespace(sleep=slept.append, time=time.time))
    return slept


def download_one(run, mirror):
    mirror.pin("how2sign", {"a.mp4": CONTENT})
    return run("data", "download", "how2sign", "--accept", "--no-prepare", *mirror.options)


def test_a_busy_server_is_given_the_time_that_it_asks_for(run, mirror, waits):
    in_a_minute = formatdate(time.time() + 60, usegmt=True)
    mirror.refusals = [(429, "7"), (503, in_a_minute), (502, None), (429, None)]
    assert download_one(run, mirror).status == 0
    assert waits == [7, pytest.approx(60, abs=10), 4, 8]
    assert (mirror.root / "downloads" / "how2sign" / "a.mp4").read_bytes() == CONTENT


@pytest.mark.parametrize(
    ("refusal", "requests", "cause"),
    [((429, None), 8, "429 Too Many Requests"), ((429, "3600"), 1, "wait 60 minutes"), ((403, None), 1, "Forbidden")],
)
def test_a_server_that_keeps_refusing_is_left_alone(run, mirror, waits, refusal, requests, cause):
    mirror.refusals = [refusal] * 20
    result = download_one(run, mirror)
    assert result.status == 2 and cause in result.err.splitlines()[-1]
    assert len(mirror.requests) == requests


def test_a_transfer_that_breaks_off_goes_on_by_itself(run, mirror):
    mirror.most = 4000
    assert download_one(run, mirror).status == 0
    assert mirror.requests == [None, "bytes=4000-", "bytes=8000-"]


@pytest.mark.parametrize(("served", "cause"), [({"a.mp4": b"other"}, "pinned checksum"), ({}, "Not Found")])
def test_a_wrong_or_missing_file_is_not_kept(run, mirror, served, cause):
    mirror.pin("how2sign", {"a.mp4": CONTENT})
    mirror.files = served
    result = run("data", "download", "how2sign", "--accept", *mirror.options)
    assert result.status == 2 and cause in result.err and not list(mirror.root.rglob("a.mp4*"))
    assert "missing or damaged" in run("data", "prepare", "how2sign").err


@cache
def generated_frames(pipeline):
    return list(pipeline.frames(pipeline.sign_glosses(["REGEN"]).pose[14:18], size=512)[0])


@pytest.fixture
def film(pipeline, tmp_path, opencv):
    """The bytes of a generated clip of four frames, changed by a function."""
    frames = generated_frames(pipeline)

    def film(change=lambda frame: frame, fps=25):
        write_video(tmp_path / "film.mp4", map(change, frames), fps)
        return (tmp_path / "film.mp4").read_bytes()

    return film


def fetched(run, mirror, name, files):
    mirror.pin(name, files)
    result = run("data", "download", name, "--accept", *mirror.options)
    assert result.status == 0 and f"{name}: ready" in result.err, result.err
    return mirror.root / name


def test_phoenix_is_prepared(run, mirror, film):
    aligned = [{"name": "dev/one", "alignments": {"pami0": "0 1 2 4"}}]
    files = {
        "x/PHOENIX-2014-T.dev.corpus.csv": b"name|video|start|end|speaker|orth|translation\none||||S|SUED WIND|wind\n",
        "x/phoenix-2014t.dev": gzip.compress(pickle.dumps(aligned)),
        "dataset/dev/one.mp4": film(
            lambda frame: np.ascontiguousarray(frame[::2, np.linspace(0, 511, 180).astype(int)])
        ),
    }
    (sentence,) = read_corpus(fetched(run, mirror, "phoenix14t", files))["dev"]
    assert sentence.timings == (Timing("SUED", 1, 3), Timing("WIND", 3, 4))
    assert read_pose(sentence.pose).size == (257, 256)


@pytest.fixture
def app_database(tmp_path):
    """An archive like the app's signs.db.zip: its member, table and columns have the real ones' names."""
    with closing(sqlite3.connect(tmp_path / "signs.db")) as database:
        database.executescript(
            "create table signs (name, name_de, mnemonic); insert into signs values ('rain', 'alt', '');"
        )
    with zipfile.ZipFile(tmp_path / "db.zip", "w") as archive:
        archive.write(tmp_path / "signs.db", "signs.db.sqlite")
    return tmp_path / "db.zip"


def test_double_quotes_in_the_upgrade_script_are_strings(app_database, tmp_path):
    """A lenient SQLite would take "Name" and "name" for the column, and a strict one would refuse the rest."""
    (tmp_path / "upgrade.sql").write_text(
        "alter table signs add tag1 TEXT;\n"
        """insert into signs (name, name_de, mnemonic) values ("name","","ein' Strich; zwei -- drei");\n"""
        """update signs set name_de = "Name", tag1 ="wie 'ich'" where name = "name";"""
    )
    assert muensterland_words(app_database, tmp_path / "upgrade.sql") == {"rain": "alt", "name": "Name"}


def test_muensterland_is_prepared(run, mirror, film, app_database):
    files = {
        "raw/rain.mp4": film(),
        "signs.db.zip": app_database.read_bytes(),
        "upgrade.sql": 'update signs set name_de = "Regen/Güsse" where name = "rain";'.encode(),
    }
    folder = fetched(run, mirror, "muensterland", files)
    assert [row["word"] for row in read_table(folder / "words.csv", ["word"])] == ["Regen/Güsse"]
    assert len(read_pose(folder / "poses" / "rain.pose")) == 4


def test_how2sign_is_prepared(run, mirror, film):
    wide = film(lambda frame: np.pad(frame, ((134, 74), (404, 364), (0, 0)), "edge"), fps=50)
    (clip,) = signer_clips(fetched(run, mirror, "how2sign", {"Data/-f1_kdl050s_0-1-rgb_front.mp4": wide}), "test")
    pose = read_pose(clip.video.with_suffix(".pose"))
    assert (clip.style, clip.recording, frame_rate(clip.video), len(pose)) == ("grey-tee", "-f1_kdl050s", 25, 2)
    assert pose.size == (512, 512) and abs(pose.anchor()[0][0] - 256) < 40


def test_the_real_files_are_laid_out_as_in_the_data_folder(data):
    listed = read_table(data / "how2sign" / "clips.csv", ["path", "style", "split", "source"])
    clips = how2sign_clips([source.path for source in downloads.sources_of("how2sign", data)])
    assert {(*clip[:3], clip[3].name) for clip in clips} == {tuple(row.cells.values()) for row in listed}


def test_real_alignments_decode_to_the_data_folders_timings(data):
    if not (sample := data / "samples" / "slrt" / "phoenix-2014t.dev").exists():
        pytest.skip("needs the published dev alignments")
    dev = read_corpus()["dev"]
    decoded = decode_timings(read_alignments(sample), {sentence.name: sentence.glosses for sentence in dev})
    written = [(each.name, " ".join(f"{sign.gloss}/{sign.start}/{sign.stop}" for sign in each.timings)) for each in dev]
    same = [decoded[name] == (True, timings) for name, timings in written if timings]
    assert np.mean(same) > 0.99  # dev alone has too few votes for a few classes
