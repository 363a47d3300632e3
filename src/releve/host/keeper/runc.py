"""Calling runc. It always detaches, which leaves the process to the keeper with no helper in between."""

import json
import os
import signal
import socket
import subprocess
import threading
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import Any, NamedTuple

from releve.host.keeper import protocol
from releve.host.keeper.children import Child, Children
from releve.host.keeper.sandbox import Started, Wiring, pipes, terminal_ends

_FRUGAL = {"GOMAXPROCS": "1", "GOGC": "off"}  # it is over in a moment, so threads and collections are only waste
_LONGEST_TURN = 1  # seconds; a container with a low CPU limit starts slowly, and must not hold up the others
_PATIENCE = 120


class _Call(NamedTuple):
    bundle: Path
    verb: Sequence[str]
    command: Sequence[str]
    turn: AbstractContextManager[object]


class Runc:
    def __init__(self, program: str, state: Path, children: Children) -> None:
        self.state = state
        self._turns = threading.Semaphore(2 * len(os.sched_getaffinity(0)))  # more at once only makes each slower
        self._program = program
        self._children = children

    def version(self) -> str:
        with pipes(Wiring(stdin=False, tty=False)) as (ours, theirs):
            self._children.spawn([self._program, "--version"], **theirs)
        with ours["stdout"], ours["stderr"]:
            match ours["stdout"].readall().decode().split():
                case ["runc", "version", version, *_]:
                    return version
        raise OSError(f"{self._program} does not work")

    def run(self, bundle: Path, wiring: Wiring) -> Started:
        return self._start(_Call(bundle, ["run"], [], self._turns), wiring)

    def exec(self, bundle: Path, command: Sequence[str], wiring: Wiring) -> Started:
        """It waits for no turn here, as it may be a probe whose second has begun."""
        return self._start(_Call(bundle, ["exec", "--tty"] if wiring.tty else ["exec"], command, nullcontext()), wiring)

    def _start(self, call: _Call, wiring: Wiring) -> Started:
        if not wiring.tty:
            with pipes(wiring) as (ours, theirs):
                return Started(self._detach(call, theirs), ours)
        console = call.bundle / os.urandom(6).hex()
        call = call._replace(verb=[*call.verb, "--console-socket", console.name])
        try:
            with protocol.listen(console) as listener:
                child = self._detach(call, {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL})
                with listener.accept()[0] as connection:
                    _, [master], _, _ = socket.recv_fds(connection, 4096, 1)
        finally:
            console.unlink(missing_ok=True)
        return Started(child, terminal_ends(master, wiring))

    def _detach(self, call: _Call, streams: dict[str, Any]) -> Child:
        log = call.bundle / f"{os.urandom(6).hex()}.log"
        pid_file = log.with_suffix(".pid")
        command = [self._program, f"--root={self.state}", f"--log={log}", "--log-format=json", *call.verb]
        command += ["--detach", f"--pid-file={pid_file}", call.bundle.name, *call.command]
        try:
            with call.turn:
                began = time.monotonic()
                runc = self._children.spawn(command, cwd=call.bundle, env=_FRUGAL, **streams)
                runc.ends_within(_LONGEST_TURN)
            if not runc.ends_within(_PATIENCE):
                runc.signal_group(signal.SIGKILL)
                raise OSError(f"runc did not start the process within {_PATIENCE} s")
            if code := runc.wait():
                raise OSError(_last_error(log) or f"runc exited with status {code}")
            return self._children.adopt(int(pid_file.read_text()), began)
        finally:
            log.unlink(missing_ok=True)
            pid_file.unlink(missing_ok=True)


def _last_error(log: Path) -> str:
    with suppress(OSError, ValueError, IndexError):
        return str(json.loads(log.read_text().splitlines()[-1])["msg"])
    return ""
