"""The part of the keeper that stays in the host's namespaces: it restarts control, and clears up at the end.

The launcher is on standard input. It sends the settings, and is told once the keeper serves, or why it cannot.
"""

import gc
import os
import resource
import select
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from releve.channel import Channel, Message
from releve.host.keeper import assembly, cgroups, protocol
from releve.host.keeper.isolation import remove_tree
from releve.host.keeper.ledger import CONTROL, SUPERVISOR, Ledger, birth, sweep
from releve.host.settings import HostSettings

_ROTATE_LOG_AT = 10 << 20
_MOST_DESCRIPTORS = 1 << 20
_LONGEST_PAUSE = 2.0


class _Control:
    def __init__(self, command: Sequence[str], descriptors: Sequence[int], ledger: Ledger) -> None:
        self._command = command
        self._descriptors = descriptors
        self._ledger = ledger
        self._process: subprocess.Popen[bytes] | None = None
        self._started = self._due = self._pause = 0.0

    def keep_running(self) -> float:
        """Returns how long this can wait before it is called again, if no child ends."""
        now = time.monotonic()
        if self._process and (code := self._process.poll()) is not None:
            failed_at_once = code >= 0 and now - self._started < 2 * _LONGEST_PAUSE
            self._pause = min(2 * self._pause + 0.1, _LONGEST_PAUSE) if failed_at_once else 0
            self._process, self._due = None, now + self._pause
        if self._process or not self._command:
            return float("inf")
        if now >= self._due:
            self._started, self._due = now, now + _LONGEST_PAUSE
            with suppress(OSError):  # as in the middle of an upgrade
                self._process = subprocess.Popen(self._command, pass_fds=self._descriptors, start_new_session=True)
                self._ledger.record(CONTROL, self._process.pid)
        return self._due - now


def _fork_keeper(
    settings: HostSettings, order: Message, launcher: Channel, cgroup: cgroups.Cgroup | None
) -> socket.socket:
    """Returns a socket that closes when the keeper dies. The keeper ends when our end closes."""
    ours, theirs = socket.socketpair()
    with protocol.listen(settings.folder / protocol.SOCKET) as listener, theirs:
        gc.freeze()  # so that the two processes go on sharing what has been imported
        if child := os.fork():
            if settings.runtime == "containers":  # it forks once more, into a PID namespace
                os.waitpid(child, 0)
            return ours
        try:
            ours.close()
            for descriptor in order["descriptors"]:
                os.close(descriptor)
            assembly.start(settings, listener, order["runc"], cgroup)
            _tell(launcher, {})
            theirs.recv(1)
            if settings.runtime == "processes":
                Ledger(settings.folder).kill_others()
        except OSError as error:
            _tell(launcher, {"error": protocol.describe(error)})
        except Exception as error:
            sys.excepthook(type(error), error, error.__traceback__)
        finally:
            os._exit(0)


def _tell(launcher: Channel, message: Message) -> None:
    with suppress(OSError):
        launcher.send(message)
    launcher.close()


def _rotate(log: Path) -> None:
    """By copying, as three processes hold it open."""
    with suppress(OSError):
        if log.stat().st_size > _ROTATE_LOG_AT:
            subprocess.run(["cp", log, f"{log}.1"], stderr=subprocess.DEVNULL)
            os.truncate(log, 0)


def _supervise(settings: HostSettings, control: _Control, keeper: socket.socket, log: Path) -> None:
    """Until the keeper or the tether dies, or SIGTERM comes."""
    signals, wakeup = os.pipe()
    os.set_blocking(wakeup, False)
    signal.set_wakeup_fd(wakeup)
    for number in (signal.SIGCHLD, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    tether = settings.tether and birth(settings.tether)
    while not settings.tether or (tether and birth(settings.tether) == tether):
        patience = min(control.keep_running(), 0.2 if settings.tether else 10)
        ready, _, _ = select.select([keeper.fileno(), signals], [], [], patience)
        if keeper.fileno() in ready or (ready and signal.SIGTERM in os.read(signals, 256)):
            return
        _rotate(log)


def _raise_descriptor_limit() -> None:
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, _MOST_DESCRIPTORS), hard))


def main() -> NoReturn:
    if os.fork():  # so that the launcher has no child to wait for later
        os._exit(0)
    os.setsid()
    launcher = Channel(socket.socket(fileno=os.dup(0)))
    with Path(os.devnull).open() as nothing:
        os.dup2(nothing.fileno(), 0)
    order, _ = launcher.next_message()
    settings = HostSettings(**order["settings"])
    settings = settings._replace(folder=Path(settings.folder))
    ledger = Ledger(settings.folder)
    ledger.record(SUPERVISOR, os.getpid())
    _raise_descriptor_limit()
    try:
        cgroup = cgroups.claim(settings.folder, settings.cgroup_parent) if settings.runtime == "containers" else None
        keeper = _fork_keeper(settings, order, launcher, cgroup)
        launcher.close()
        _supervise(settings, _Control(settings.control, order["descriptors"], ledger), keeper, Path(order["log"]))
    except OSError as error:
        _tell(launcher, {"error": protocol.describe(error)})
    finally:
        ledger.end(CONTROL, signal.SIGTERM, within=3)
        sweep(settings.folder)
    if settings.discard and settings.tether and not birth(settings.tether):
        remove_tree(settings.discard)
    os._exit(0)
