"""The run folder under damage, a full disk, rivals and strangers."""

import errno
import json
import os

import pytest
from study.helpers import assert_same_numbers, refitted, run

import workbench as wb
from workbench.study.store.folder import RunFolder


def truncate(path):
    path.write_bytes(path.read_bytes()[:-100])


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 3] ^= 1
    path.write_bytes(content)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("damage", [truncate, flip_a_bit, os.remove, lambda path: path.write_bytes(b"")])
def test_a_damaged_piece_is_recomputed_alone(tmp_path, damage):
    run(tmp_path)
    older = set((tmp_path / "pieces").iterdir())
    whole = run(tmp_path, methods=["lasso", "ridge"])
    for path in set((tmp_path / "pieces").iterdir()) - older:
        damage(path)
    partial = wb.load(tmp_path).records
    assert partial.study.partial
    assert_same_numbers(partial, run())
    mended = run(tmp_path, methods=["lasso", "ridge"])
    assert not mended.study.partial
    assert {method for _, method, _ in refitted(whole, mended)} == {"ridge"}
    assert_same_numbers(whole, mended)


@pytest.mark.parametrize("damage", [truncate, os.remove, lambda path: path.write_bytes(b"\xff\x00")])
def test_a_damaged_manifest_costs_no_fit(tmp_path, damage):
    first = run(tmp_path)
    damage(tmp_path / "manifest.json")
    with pytest.raises(wb.UsageError, match=r"manifest\.json"):
        wb.load(tmp_path)
    assert not refitted(first, run(tmp_path))


def test_a_full_disk_leaves_a_folder_that_resumes(tmp_path, monkeypatch):
    writes = iter(range(3))

    def fsync(descriptor):
        if next(writes, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        patch.setattr("workbench.study.store.row_writer.LARGEST_BUFFER", 0)
        with pytest.raises(wb.UsageError, match="No space left"):
            run(tmp_path, reps=40)
    partial = wb.load(tmp_path).records
    assert partial.study.partial
    assert partial.fits.collect().height
    assert not list(tmp_path.rglob("*.tmp"))
    resumed = run(tmp_path, reps=40)
    assert_same_numbers(resumed, run(reps=40))
    assert len(refitted(partial, resumed)) == 40 - partial.fits.collect().height


def test_a_second_run_on_a_folder_is_refused_and_a_reader_is_not(tmp_path):
    run(tmp_path)
    with RunFolder(tmp_path).locked():
        before = contents(tmp_path)
        with pytest.raises(wb.UsageError, match="another run"):
            run(tmp_path, reps=5)
        assert wb.load(tmp_path).frame.height == 3
        assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("report.html", "mine"),
        ("manifest.json", '{"format": 1}'),
        ("manifest.json", "["),
        ("pieces/a.parquet", ""),
    ],
)
def test_a_folder_that_is_not_ours_is_never_touched(tmp_path, name, text):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text(text)
    with pytest.raises(wb.UsageError, match="not a run folder"):
        run(tmp_path)
    with pytest.raises(wb.UsageError, match="not a run folder"):
        wb.load(tmp_path)
    with pytest.raises(wb.UsageError, match="Not a directory"):
        run(tmp_path / name)
    assert contents(tmp_path) == {tmp_path / name: text.encode()}


def test_a_newer_format_is_refused(tmp_path):
    run(tmp_path)
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    (tmp_path / "manifest.json").write_text(json.dumps(manifest | {"format": 2, "study": "elsewhere"}))
    before = contents(tmp_path)
    for use in (run, wb.load):
        with pytest.raises(wb.UsageError, match=r"in format 2.*Upgrade"):
            use(tmp_path)
    assert contents(tmp_path) == before


def test_a_folder_may_have_any_name_and_be_moved(tmp_path, monkeypatch):
    monkeypatch.setattr("workbench.study.store.reading.LARGEST_HELD", 0)
    run(tmp_path / "a[1]*" / "rep=9")
    (tmp_path / "a[1]*").rename(tmp_path / "b{?}")
    assert wb.load(tmp_path / "b{?}" / "rep=9").frame["rep"].to_list() == [0, 1, 2]
