"""SignDict as one archive, and gebaerdenlernen, from a loopback server."""

import io
import shutil
import subprocess
import tarfile

import pytest
from test_data import fetched, film, mirror  # noqa: F401 - fixtures

from signing_at_scale import read_pose
from signing_at_scale.base.tables import read_table
from signing_at_scale.data import archives, downloads
from signing_at_scale.data.archives import Tree, files_in, tree_hash
from signing_at_scale.data.preparation import gebaerdenlernen_word

FILES = {"Häuser.csv": b"x;y\r\n0.5;0.5\r\n", "16\uf0229.csv": b"x;y\n", "k.o..csv": b"", "zu.csv": b"1" * 512}
FOLDER = "repo-abc/lab/signs"


def packed(files, links=()):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
        for name in links:
            member = tarfile.TarInfo(name)
            member.type = tarfile.SYMTYPE
            member.linkname = "../../.."
            archive.addfile(member)
    return buffer.getvalue()


def in_folder(files):
    return {f"{FOLDER}/{name}": content for name, content in files.items()}


@pytest.fixture
def download(run, mirror, monkeypatch):  # noqa: F811
    """Serves an archive as that of SignDict, whose pinned files are `FILES`, and runs the command."""

    def download(archive, *options, tree=tree_hash(FILES)):  # noqa: B008
        monkeypatch.setitem(downloads.TREES, "signdict", Tree("owner/repo", "abc", "lab/signs", tree))
        mirror.pin("how2sign", {})
        mirror.files = {"/owner/repo/archive/abc.tar.gz": archive}
        return run("data", "download", "signdict", *options, *mirror.options)

    download.server = mirror
    download.root = mirror.root
    return download


def test_the_terms_name_every_source_before_anything_is_fetched(download):
    result = download(packed(in_folder(FILES)))
    assert result.status == 2 and not download.server.requests
    assert all(name in result.err for name in ("Falke", "wikisign", "CC BY 4.0", "CC BY-SA 4.0", "share-alike"))


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_an_archive_that_git_made_has_the_hash_that_git_gives(run, download, tmp_path):
    def git(*arguments):
        command = ["git", "-c", "core.autocrlf=false", *arguments]
        return subprocess.run(command, cwd=tmp_path / "repo", capture_output=True, check=True).stdout

    (tmp_path / "repo/lab/signs").mkdir(parents=True)
    for name, content in FILES.items():
        (tmp_path / "repo/lab/signs" / name).write_bytes(content)
    (tmp_path / "repo/lab/other.csv").write_text("not wanted")
    git("init")
    git("add", ".")
    root = git("write-tree").decode().strip()
    tree = git("rev-parse", f"{root}:lab/signs").decode().strip()
    archive = git("archive", "--format=tar.gz", "--prefix=repo-abc/", root)

    assert "signdict: ready, with 4 signs" in download(archive, "--accept", tree=tree).err
    assert files_in(download.root / "signdict/landmarks") == FILES
    words = read_table(download.root / "signdict/words.csv", ["file", "word"])
    assert [row["word"] for row in words] == ["16:9", "Häuser", "k.o.", "zu"]
    assert not list(download.root.rglob("*.part")) and not list(download.root.rglob("other.csv"))

    (download.root / "signdict/landmarks/zu.csv").unlink()
    assert "signdict: not ready: 3 of 4 signs" in run("data").out
    assert "ready, with 4 signs" in download(archive, "--accept", tree=tree).err
    assert len(download.server.requests) == 1


def test_nothing_but_the_pinned_files_is_written(download, tmp_path):
    strays = {"../outside.csv": b"x", f"{FOLDER}/../../../../outside.csv": b"x", f"{FOLDER}/link/outside.csv": b"x"}
    assert download(packed(in_folder(FILES) | strays, links=[f"{FOLDER}/link"]), "--accept").status == 0
    assert not list(tmp_path.rglob("outside.csv")) and not list(tmp_path.rglob("link"))


@pytest.mark.parametrize(
    ("archive", "cause"),
    [
        (packed(in_folder(FILES | {"zu.csv": b"changed"})), "pinned tree hash"),
        (packed(in_folder(FILES | {"mehr.csv": b""})), "pinned tree hash"),
        (packed({"repo-abc/README": b""}), "pinned tree hash"),
        (packed(in_folder(FILES))[:100], "cannot be unpacked"),
        (b"<html>Sign in</html>", "cannot be unpacked"),
        (packed(in_folder({"big.csv": bytes(archives.MAX_FILE_BYTES + 1)})), "too large"),
        (packed({"n" * (archives.MAX_FILE_BYTES + 1): b""}), "too large"),
    ],
    ids=["changed", "added", "absent", "cut", "a page", "a large file", "a large header"],
)
def test_a_wrong_archive_is_not_kept(run, download, archive, cause):
    result = download(archive, "--accept")
    assert result.status == 2 and cause in result.err.splitlines()[-1]
    assert not [path for path in download.root.rglob("*") if path.is_file()]
    assert "missing or damaged" in run("data", "prepare", "signdict").err


@pytest.mark.parametrize(
    ("module", "limit", "value"),
    [
        (archives, "MAX_FOLDER_BYTES", 500),
        (archives, "MAX_INFLATED_BYTES", 2000),
        (archives, "MAX_MEMBERS", 2),
        (downloads, "MAX_DOWNLOAD_BYTES", 50),
    ],
)
def test_each_limit_stops_the_download(download, monkeypatch, module, limit, value):
    monkeypatch.setattr(module, limit, value)
    result = download(packed(in_folder(FILES)), "--accept")
    assert result.status == 2 and "not kept" in result.err and not (download.root / "signdict").exists()


@pytest.mark.parametrize("ranges", [True, False])
def test_a_broken_archive_is_taken_up_again(download, ranges):
    archive = packed(in_folder(FILES))
    download.server.cut = 100
    download.server.ranges = ranges
    assert "to resume" in download(archive, "--accept").err
    download.server.cut = None
    assert download(archive, "--accept").status == 0


def test_gebaerdenlernen_is_prepared(run, mirror, film):  # noqa: F811
    folder = fetched(run, mirror, "gebaerdenlernen", {"videos/nervoes.mp4": film()})
    (row,) = read_table(folder / "words.csv", ["name", "word", "kind"])
    assert tuple(row.cells.values()) == ("nervoes", "nervös", "word")
    assert len(read_pose(folder / "poses/nervoes.pose")) == 4


def test_the_real_sets_are_those_that_are_pinned(data):
    assert tree_hash(files_in(data / "signdict/landmarks")) == downloads.TREES["signdict"].hash
    listed = read_table(data / "gebaerdenlernen/words.csv", ["name", "word", "kind"])
    names = [source.path.stem for source in downloads.sources_of("gebaerdenlernen", data)]
    assert {(name, *gebaerdenlernen_word(name)) for name in names} == {tuple(row.cells.values()) for row in listed}
