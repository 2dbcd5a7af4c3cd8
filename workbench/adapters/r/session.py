"""The one R process of this Python process, which is started on first use and kept."""

import atexit
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import uuid
import warnings
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import psutil

from workbench.adapters.r import encoding
from workbench.adapters.r.encoding import RValue
from workbench.adapters.script import Script
from workbench.errors import UsageError
from workbench.observations.shared_work import timed
from workbench.system.processes import ONE_THREAD, SCRATCH
from workbench.system.terminal import Output

BRIDGE = Path(__file__).with_name("bridge.R")


class RError(RuntimeError):
    pass


class RWarning(UserWarning):
    pass


class _Session:
    """Requests and replies pass through files, so that whatever R prints is only output."""

    def __init__(self) -> None:
        rscript = _find_rscript()
        self.owner = os.getpid()
        self.arguments: dict[tuple[str, str], list[str]] = {}
        """Those of each loaded function, by the reading of its script and its name."""
        self._folder = Path(tempfile.mkdtemp(prefix="workbench-", dir=os.environ.get(SCRATCH)))
        self._request, self._reply = self._folder / "request", self._folder / "reply"
        self._request.touch()
        self._end_of_output = uuid.uuid4().hex
        self.process = subprocess.Popen(
            [rscript, BRIDGE, self._request, self._reply, self._end_of_output, BRIDGE.parent],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=os.environ | ONE_THREAD | {"TMPDIR": str(self._folder)},
            text=True,
            errors="replace",
        )
        atexit.register(self.close)

    def ask(self, script: Script, name: str, request: dict[str, Any]) -> RValue:
        place = {"script": f"{script.digest} {script.location}", "folder": str(script.location.parent)}
        # Written over, which is quicker than emptying it first. R reads no further than the value goes.
        with self._request.open("r+b") as file:
            encoding.write(file, {**place, "name": name, **request})
        try:
            self._wait_for_reply()
        except BaseException:
            # After a Ctrl-C, R would still be working on this request when the next one came.
            self.close()
            raise
        with self._reply.open("rb") as file:
            parts, names = encoding.read(file)
        reply: dict[str, RValue] = dict(zip(names or (), parts, strict=True))
        for message in reply["warnings"].entries:
            warnings.warn(str(message), RWarning, stacklevel=1)
        if "error" in reply:
            raise RError(str(reply["error"].entries[0]))
        return reply["value"]

    def _wait_for_reply(self) -> None:
        assert self.process.stdin
        assert self.process.stdout
        with suppress(OSError):
            print(file=self.process.stdin, flush=True)
        for line in self.process.stdout:
            output, end, _ = line.partition(self._end_of_output)
            Output(sys.stderr).write(output)
            if end:
                return
        status = self.process.wait()
        raise RError(f"R ended with {f'status {status}' if status >= 0 else f'signal {-status}'}")

    def close(self) -> None:
        if self.owner != os.getpid():
            return
        atexit.unregister(self.close)
        if self.process.poll() is None:
            with suppress(psutil.Error):
                for child in psutil.Process(self.process.pid).children(recursive=True):
                    child.kill()
            self.process.kill()
        # Leaving the block closes the pipes and waits for the process.
        with suppress(OSError), self.process:
            pass
        shutil.rmtree(self._folder, ignore_errors=True)


_lock = threading.RLock()
_session: _Session | None = None


def arguments_of(script: Script, name: str) -> list[str]:
    """The arguments that a script's function asks for. The first call runs the script."""
    # Timed apart, so that starting R again after a crash is no part of the next fit's seconds.
    return timed(lambda: _load(script, name))[0]


def _load(script: Script, name: str) -> list[str]:
    with _lock:
        session = _running()
        if (script.reading, name) not in session.arguments:
            try:
                found = session.ask(script, name, {"text": script.text, "file": script.given})
            except RError as error:
                raise UsageError(f"R cannot load {script.given}: {error}") from None
            session.arguments[script.reading, name] = found.entries.tolist()
        return session.arguments[script.reading, name]


def call(script: Script, name: str, request: dict[str, Any]) -> RValue:
    with _lock:
        arguments_of(script, name)
        return _running().ask(script, name, request)


@lru_cache(maxsize=4)
def spellings(script: Script, columns: tuple[str, ...]) -> list[list[str]]:
    """The lists of names that R gives these columns, which depend on its version and locale."""
    with _lock:
        return [each.entries.tolist() for each in _running().ask(script, "", {"columns": columns}).entries]


def _running() -> _Session:
    global _session
    if _session is None or _session.owner != os.getpid() or _session.process.poll() is not None:
        if _session:
            _session.close()
        _session = _Session()
    return _session


def _find_rscript() -> str:
    home = os.environ.get("R_HOME")
    if found := (home and shutil.which("Rscript", path=Path(home, "bin"))) or shutil.which("Rscript"):
        return found
    raise UsageError(
        "an R method needs R, and Rscript was not found. Install R, then put the folder of Rscript on the "
        "PATH, or set R_HOME to the folder that R.home() names"
    )
