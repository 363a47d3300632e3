"""Calling runc. It always detaches, which leaves the process to the keeper with no helper in between."""

import json
import os
import socket
import subprocess
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from releve.host.keeper import protocol
from releve.host.keeper.children import Child, Children
from releve.host.keeper.sandbox import Started, Wiring, pipes, terminal_ends


class Runc:
    def __init__(self, program: str, state: Path, children: Children) -> None:
        self.state = state
        self.turns = threading.Semaphore(2 * len(os.sched_getaffinity(0)))  # more at once only makes each slower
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
        return self._start(bundle, ["run"], [bundle.name], wiring)

    def exec(self, bundle: Path, command: Sequence[str], wiring: Wiring) -> Started:
        return self._start(bundle, ["exec", "--tty"] if wiring.tty else ["exec"], [bundle.name, *command], wiring)

    def _start(self, bundle: Path, verb: Sequence[str], arguments: Sequence[str], wiring: Wiring) -> Started:
        call = bundle / os.urandom(6).hex()
        if not wiring.tty:
            with pipes(wiring) as (ours, theirs):
                return Started(self._call(call, verb, arguments, theirs), ours)
        silence = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        try:
            with protocol.listen(call) as console:
                child = self._call(call, [*verb, "--console-socket", call.name], arguments, silence)
                with console.accept()[0] as connection:
                    _, [master], _, _ = socket.recv_fds(connection, 4096, 1)
        finally:
            call.unlink(missing_ok=True)
        return Started(child, terminal_ends(master, wiring))

    def _call(self, call: Path, verb: Sequence[str], arguments: Sequence[str], streams: dict[str, Any]) -> Child:
        log, pid_file = call.with_suffix(".log"), call.with_suffix(".pid")
        options: list[str | Path] = ["--root", self.state, "--log", log, "--log-format", "json"]
        command = [self._program, *options, *verb, "--detach", "--pid-file", pid_file, *arguments]
        began = time.monotonic()
        try:
            if code := self._children.spawn(command, cwd=call.parent, env={}, **streams).wait():
                raise OSError(_last_error(log) or f"runc exited with status {code}")
            return self._children.adopt(int(pid_file.read_text()), began)
        finally:
            log.unlink(missing_ok=True)
            pid_file.unlink(missing_ok=True)


def _last_error(log: Path) -> str:
    with suppress(OSError, ValueError, IndexError):
        return str(json.loads(log.read_text().splitlines()[-1])["msg"])
    return ""
