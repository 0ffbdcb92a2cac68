"""Folders of signs as people fill them, and what building a lexicon may touch."""

import csv
import subprocess
import sys

import numpy as np
import pytest
from spoken_to_signed.gloss_to_pose.lookup.csv_lookup import CSVPoseLookup

from signing_at_scale import InputError, write_pose
from signing_at_scale.data.signers import signer_clips
from signing_at_scale.motion import building
from signing_at_scale.motion.building import build_lexicon
from signing_at_scale.motion.lexicon import Lexicon, bundled_lexicon
from signing_at_scale.motion.trimming import is_left_handed

MAC_DOOR = "Tu\u0308r"


@pytest.fixture
def filmed(tmp_path, sign):
    """Makes a folder of poses. Each is two frames longer than the one before, and under eight, so that none is trimmed."""

    def filmed(*names, words=None, table="words.csv"):
        for number, name in enumerate(names):
            write_pose(sign[: 3 + 2 * number], tmp_path / "filmed" / f"{name}.pose")
        if words:
            (tmp_path / "filmed" / table).write_text(f"name,word\n{words}\n", encoding="utf-8")
        return tmp_path / "filmed"

    return filmed


def lengths(folder):
    return {gloss: sorted(len(take.pose) for take in takes) for gloss, takes in Lexicon.load(folder).takes.items()}


@pytest.mark.parametrize(
    ("names", "words", "expected"),
    [
        (["clip"], "clip.MP4,Haus", {"HAUS": [3]}),
        (["Clip"], "CLIP,Haus", {"HAUS": [3]}),
        (["003", "003_2"], "3,Haus", {"HAUS": [3, 5]}),
        (["003", "3"], "3,Haus\n003,Baum", {"BAUM": [3], "HAUS": [5]}),
        (["v1.2"], "v1.2,Haus", {"HAUS": [3]}),
        ([MAC_DOOR], "Tür,Haus", {"HAUS": [3]}),
        ([MAC_DOOR, f"{MAC_DOOR}_2"], None, {"TUER": [3, 5]}),
        (["a/001", "b/001"], "a/001,Haus\nb\\1.pose,Baum", {"HAUS": [3], "BAUM": [5]}),
        (["a/Haus", "b/Haus", "1"], "1,Baum", {"HAUS": [3, 5], "BAUM": [7]}),
        (["Haus", "haus", ".trash/Baum"], None, {"HAUS": [3, 5]}),
    ],
)
def test_a_folder_gives_the_same_signs_built_or_not(filmed, tmp_path, names, words, expected):
    folder = filmed(*names, words=words, table="Words.CSV")
    build_lexicon(folder, tmp_path / "built")
    assert lengths(folder) == lengths(tmp_path / "built") == expected


@pytest.mark.parametrize(
    ("names", "words", "cause"),
    [
        (["001"], "001,Haus\n002,Baum", "line 3: no video or .pose file is named '002'"),
        (["a/001", "b/001"], "001,Haus", "could be a/001.pose or b/001.pose"),
        (["001"], "001,Haus\n1,Baum", "already listed as 'Haus'"),
        (["1", "2"], "1,Haus", "but not 2.pose"),
        (["001"], "001,?", "has no word"),
    ],
)
def test_an_unclear_table_is_refused(filmed, tmp_path, names, words, cause):
    folder = filmed(*names, words=words)
    with pytest.raises(InputError, match=cause):
        Lexicon.load(folder)
    with pytest.raises(InputError, match=cause):
        build_lexicon(folder, tmp_path / "built")
    assert not (tmp_path / "built").exists()


def test_a_video_is_not_a_second_take_of_its_pose(filmed):
    folder = filmed("extracted/001", words="001,Haus")
    (folder / "001.mp4").touch()
    assert lengths(folder) == {"HAUS": [3]}


def test_each_word_has_a_row_and_the_rows_are_one_take(filmed, tmp_path):
    build_lexicon(filmed("1", words="1,Tür/Tor"), tmp_path / "built", "gsg")
    with (tmp_path / "built" / "index.csv").open(encoding="utf-8") as file:
        assert [row["words"] for row in csv.DictReader(file)] == ["Tür", "Tor"]
    assert CSVPoseLookup(str(tmp_path / "built")).lookup("Tor", "TOR", "de", "gsg").coverage == "lexicon"
    (entry,) = Lexicon.load(tmp_path / "built").entries
    assert (entry.gloss, entry.words) == ("TUER", ("Tür", "Tor"))


def test_an_index_with_slashes_and_macos_umlauts_opens(filmed):
    folder = filmed(MAC_DOOR)
    (folder / "index.csv").write_text(f"path,glosses,words\n{MAC_DOOR}.pose,TUER,Tür/Tor\n", encoding="utf-8")
    assert [len(take.pose) for take in Lexicon.load(folder).find("Tor")] == [3]


@pytest.mark.parametrize("times", ["0.2,0.8,,", "0,0.4,,", "0,2,,", "5,20,,", "0,0,0.1,0.45"])
def test_times_in_seconds_or_frames_are_refused(filmed, times):
    folder = filmed("a")
    (folder / "index.csv").write_text(f"path,glosses,start,end,segment_start,segment_end\na.pose,HAUS,{times}\n")
    with pytest.raises(InputError, match="line 2: .* must be milliseconds"):
        lengths(folder)


def test_build_refuses_a_sign_that_is_too_long_to_sign(tmp_path, sign):
    write_pose(sign[np.arange(800) % len(sign)], tmp_path / "filmed" / "Lang.pose")
    with pytest.raises(InputError, match="Lang.pose: the sign lasts 3[12].* The limit is 30"):
        build_lexicon(tmp_path / "filmed", tmp_path / "built")
    assert not (tmp_path / "built").exists()


@pytest.mark.parametrize("name", ["poses/Haus.pose", "Baum.pose", "INDEX.csv", "poses/notes.txt"])
def test_build_leaves_a_users_files_alone(filmed, tmp_path, name):
    own = tmp_path / "mine" / name
    own.parent.mkdir(parents=True)
    own.write_text("mine")
    with pytest.raises(InputError, match="already"):
        build_lexicon(filmed("Haus"), tmp_path / "mine")
    assert [path.read_text() for path in (tmp_path / "mine").rglob("*") if path.is_file()] == ["mine"]


STOPPED_BUILD = """
import sys
from signing_at_scale.motion import building
building.write_table = lambda *_: (print("written", flush=True), sys.stdin.read())
building.build_lexicon(*sys.argv[1:])
"""


def test_a_running_or_killed_build_is_no_lexicon(filmed, tmp_path):
    folder = filmed("Haus", "Baum")
    built = tmp_path / "built"
    command = [sys.executable, "-c", STOPPED_BUILD, folder, built]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as first:
        first.stdout.readline()
        with pytest.raises(InputError, match="Another run"):
            build_lexicon(folder, built)
        first.kill()
    with pytest.raises(InputError, match="unfinished"):
        Lexicon.load(built)
    build_lexicon(folder, built)
    assert lengths(built) == {"HAUS": [3], "BAUM": [5]}


def test_a_kept_pose_serves_only_its_own_video(tmp_path, monkeypatch):
    monkeypatch.setattr(building, "extract_all", lambda *_, **__: 0)
    kept = []
    for folder in ("anna", "ben", "anna"):
        video = tmp_path / folder / "Haus.mp4"
        if not video.exists():
            video.parent.mkdir()
            video.touch()
        kept += building._pose_files(video.parent, building.named_signs(video.parent), tmp_path, None)
    assert kept[0] == kept[2] != kept[1]


def test_only_a_sign_made_with_the_left_hand_is_left_handed():
    signs = {entry.gloss: entry.pose for entry in bundled_lexicon("muensterland").entries}
    assert [gloss for gloss, pose in signs.items() if is_left_handed([pose.points])] == ["BETT"]
    assert is_left_handed([signs["APFEL"].mirrored().points])
    assert is_left_handed([pose.mirrored().points for pose in list(signs.values())[:20]])


def test_clips_csv_drops_no_row(tmp_path):
    (tmp_path / f"{MAC_DOOR}.mp4").touch()
    (tmp_path / "Clips.CSV").write_text("path,style,split\nTür.mp4,red,Train\nb.mp4,red,dev\n", encoding="utf-8")
    (clip,) = signer_clips(tmp_path)
    assert clip.video.exists() and clip.style == "red"
    (tmp_path / "Clips.CSV").write_text("path,style,split\na.mp4,red,train\nb.mp4,red,trian\n")
    with pytest.raises(InputError, match="line 3: the split is 'trian'"):
        signer_clips(tmp_path)
