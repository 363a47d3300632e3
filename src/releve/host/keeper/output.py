"""An instance's output: kept in a log, and passed on to whoever is attached.

A log line is in the kubelet's format: the time, the stream, F for a full line or P for a part of one, and the text.
"""

import os
import select
import threading
import time
from contextlib import suppress
from io import FileIO
from pathlib import Path

from releve.host.keeper.children import in_background
from releve.host.keeper.sandbox import Ends, pipe

LOG, OLDER_LOG = "log", "log.1"
ROTATE_AT = 10 << 20
_LONGEST_LINE = 16 << 10
_EARLY_BYTES = 32 << 10
_BYTES_A_SECOND = 20 << 20  # past this a writer waits, so that it cannot take the disk or the keeper from the rest
_BURST_SECONDS = 0.5


def stamp(moment: float) -> bytes:
    """Of fixed width, so that times compare as text."""
    seconds, nanoseconds = divmod(int(moment * 1e9), 10**9)
    return f"{time.strftime('%Y-%m-%dT%H:%M:%S', time.gmtime(seconds))}.{nanoseconds:09}Z".encode()


class _Log:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._size = 0
        self._unfinished: dict[str, bytes] = {}

    def add(self, stream: str, data: bytes) -> int:
        """No data means that the stream has ended. Returns how many bytes this came to."""
        lines, newline, rest = (self._unfinished.pop(stream, b"") + data).rpartition(b"\n")
        prefix = b"%s %s " % (stamp(time.time()), stream.encode())
        records = prefix + b"F " + lines.replace(b"\n", b"\n" + prefix + b"F ") + b"\n" if newline else b""
        if data and len(rest) < _LONGEST_LINE:
            self._unfinished[stream] = rest
        elif rest:
            records += prefix + b"P " + rest + b"\n"
        if records:
            with suppress(OSError):  # on a full disk the lines are lost, and the pod goes on
                self._append(records)
        return len(records)

    def _append(self, records: bytes) -> None:
        path = self._folder / LOG
        if self._size >= ROTATE_AT:
            self._size = 0
            path.replace(self._folder / OLDER_LOG)
        with FileIO(path, "a") as file:
            if file.write(records) == len(records):
                self._size += len(records)
            else:
                file.truncate(self._size)


class Output:
    def __init__(self, folder: Path, ends: Ends, awaited: bool) -> None:
        """An awaited instance has its first output kept for the first to attach, who cannot come before it starts."""
        self._log = _Log(folder)
        self._sources = {name: end for name, end in ends.items() if name != "stdin"}
        self._listeners: dict[str, list[FileIO]] = {name: [] for name in self._sources}
        self._early = dict.fromkeys(self._sources, b"") if awaited else {}
        self._lock = threading.Lock()
        self._pump = in_background(self._copy)

    def attach(self) -> Ends:
        """Pipes that get whatever is written from now on."""
        ends = {}
        with self._lock:
            for name, listeners in self._listeners.items():
                _drop_departed(listeners)
                ends[name], ours = pipe()
                os.set_blocking(ours.fileno(), False)  # nobody reads yet, and a pipe can be smaller than usual
                ours.write(self._early.pop(name, b""))
                os.set_blocking(ours.fileno(), True)
                listeners.append(ours)
        return ends

    def drain(self) -> None:
        """Wait for the last output; but not for long, as a process that got away may hold the pipes open."""
        self._pump.join(1)

    def _copy(self) -> None:
        names = {source.fileno(): name for name, source in self._sources.items()}
        poller = select.poll()
        for descriptor in names:
            poller.register(descriptor, select.POLLIN)
        paid_until = 0.0
        while names:
            for descriptor, _ in poller.poll():
                if (data := _read(descriptor)) is None:
                    continue
                written = self._log.add(names[descriptor], data)
                if data:
                    self._pass_on(names[descriptor], data)
                else:
                    poller.unregister(descriptor)
                    self._end(names.pop(descriptor))
                paid_until = max(paid_until, time.monotonic()) + written / _BYTES_A_SECOND
            if (debt := paid_until - time.monotonic() - _BURST_SECONDS) > 0:
                time.sleep(debt)

    def _pass_on(self, name: str, data: bytes) -> None:
        with self._lock:
            if name in self._early:
                self._early[name] = (self._early[name] + data)[:_EARLY_BYTES]
            _drop_departed(self._listeners[name])
            listeners = list(self._listeners[name])
        for listener in listeners:
            with suppress(OSError):  # it has just left
                listener.write(data)

    def _end(self, name: str) -> None:
        with self._lock:
            for file in (self._sources[name], *self._listeners.pop(name)):
                file.close()


def _drop_departed(listeners: list[FileIO]) -> None:
    for listener in list(listeners):
        poller = select.poll()
        poller.register(listener, select.POLLHUP)
        if poller.poll(0):
            listeners.remove(listener)  # not closed, as the pump may be writing: it goes with its last reference


def _read(descriptor: int) -> bytes | None:
    try:
        return os.read(descriptor, _LONGEST_LINE)
    except BlockingIOError:  # a terminal is shared with control, which does not block
        return None
    except OSError:  # how a terminal tells of its end
        return b""
