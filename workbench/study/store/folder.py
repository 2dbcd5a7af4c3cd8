"""The run folder: recognising it, locking it, and checking its pieces."""

import hashlib
import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import filelock
import msgspec

from workbench.errors import UsageError
from workbench.study.keys import HOST
from workbench.study.store.manifest import FORMAT, FormatHeader, Manifest
from workbench.system.files import names_in

MANIFEST, PIECES, LOCK = "manifest.json", "pieces", ".workbench.lock"
OUTPUTS = REPORT, RESULTS, SUMMARY = "report.html", "results.parquet", "summary.csv"
EARLIER = "earlier"
PIECE_NAME = re.compile(r"(\d{8})-([0-9a-f]{16})\.parquet")
DRAFT_NAME = re.compile(r"\.[0-9a-f]{32}\.tmp")


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """A file to write, which takes the target's place only once it is whole and on the disk."""
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise UsageError(f"cannot write {target}: {error.strerror or error}") from None
    finally:
        draft.unlink(missing_ok=True)


class RunFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()
        self._last_number = 0

    def manifest(self) -> Manifest:
        """For reading results."""
        if not (self.path / MANIFEST).is_file():
            raise UsageError(
                f"{self.path} is not a run folder: it has no {MANIFEST}. Give the folder that a run wrote, "
                "such as reports/NAME"
            )
        if manifest := self.earlier_manifest():
            return manifest
        raise UsageError(
            f"{self.path / MANIFEST} is damaged. Running the study again repairs it, and refits nothing"
        )

    def earlier_manifest(self) -> Manifest | None:
        """None for a folder that is new, or ours with a damaged manifest. Any other folder is refused."""
        try:
            names = names_in(self.path)
            text = (self.path / MANIFEST).read_bytes() if MANIFEST in names else b""
        except FileNotFoundError:
            return None
        except OSError as error:
            raise UsageError(f"cannot use {self.path} as a run folder: {error.strerror}") from None
        try:
            header = msgspec.json.decode(text, type=FormatHeader)
        except (msgspec.DecodeError, UnicodeDecodeError):
            header = FormatHeader()
        if header.product == HOST:
            if header.format > FORMAT:
                raise UsageError(
                    f"{self.path} is in format {header.format}, and this version of {HOST} knows formats "
                    f"up to {FORMAT}. Upgrade it, or use another folder"
                )
            try:
                return msgspec.json.decode(text, type=Manifest)
            except (msgspec.DecodeError, UnicodeDecodeError):
                return None
        if (
            any(name != LOCK and not DRAFT_NAME.fullmatch(name) for name in names)
            and not self._named_pieces()
        ):
            raise UsageError(f"{self.path} holds files and is not a run folder. Choose a new or empty folder")
        return None

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Lock the folder for writing. The system releases the lock if the process dies."""
        self.earlier_manifest()
        lock = filelock.FileLock(self.path / LOCK, blocking=False)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except filelock.Timeout:
            raise UsageError(
                f"another run is writing to {self.path}. Wait for it, or use another folder"
            ) from None
        except OSError as error:
            raise UsageError(f"cannot write to {self.path}: {error.strerror}") from None
        try:
            for path in (*self.path.iterdir(), *(self.path / PIECES).glob(".*")):
                if DRAFT_NAME.fullmatch(path.name):
                    path.unlink(missing_ok=True)
            self._last_number = max((int(path.name[:8]) for path in self._named_pieces()), default=0)
            yield
        finally:
            lock.release()

    def write_manifest(self, manifest: Manifest) -> None:
        with replacing(self.path / MANIFEST) as draft:
            draft.write_bytes(msgspec.json.format(msgspec.json.encode(manifest), indent=1) + b"\n")

    def set_outputs_aside(self) -> Path | None:
        """Move the report and its tables to a new numbered folder, if there are any."""
        if not (outputs := [path for name in OUTPUTS if (path := self.path / name).exists()]):
            return None
        target = next(path for n in count(1) if not (path := self.path / EARLIER / str(n)).exists())
        try:
            target.mkdir(parents=True)
            for path in outputs:
                shutil.copyfile(path, target / path.name)
                # Windows does not remove a file that Excel has open.
                with suppress(PermissionError):
                    path.unlink()
        except OSError as error:
            raise UsageError(f"cannot write {target}: {error.strerror}") from None
        return target

    def pieces(self) -> tuple[list[Path], list[Path]]:
        """The intact pieces, oldest first, and those whose content does not match their name."""
        intact: list[Path] = []
        damaged: list[Path] = []
        for path in self._named_pieces():
            with path.open("rb") as file:
                checksum = hashlib.file_digest(file, "sha256").hexdigest()
            (intact if path.stem.endswith(checksum[:16]) else damaged).append(path)
        return intact, damaged

    def add_piece(self, content: bytes) -> Path:
        self._last_number += 1
        name = f"{self._last_number:08}-{hashlib.sha256(content).hexdigest()[:16]}.parquet"
        target = (self.path / PIECES / name).absolute()
        with replacing(target) as draft:
            target.parent.mkdir(exist_ok=True)
            draft.write_bytes(content)
        return target

    def _named_pieces(self) -> list[Path]:
        paths = (self.path / PIECES).absolute().glob("*.parquet")
        return sorted(path for path in paths if PIECE_NAME.fullmatch(path.name))
