"""Starting processes, and collecting the exit code of each, containers that runc has left to us included."""

import os
import subprocess
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any


def in_background(work: Callable[..., object], *arguments: object) -> threading.Thread:
    while True:
        thread = threading.Thread(target=work, args=arguments, daemon=True)
        try:
            thread.start()
        except RuntimeError:  # a pod has used up the user's processes, for now
            time.sleep(0.1)
        else:
            return thread


class Child:
    def __init__(self, pid: int) -> None:
        self.pid = pid
        self._code = 0
        self._ended = threading.Event()
        self._lock = threading.Lock()
        self._afterwards: Callable[[], None] | None = None

    def wait(self) -> int:
        """Its exit code: 128 + n after signal n."""
        self._ended.wait()
        return self._code

    def ends_within(self, seconds: float) -> bool:
        return self._ended.wait(seconds)

    def then(self, work: Callable[[], None]) -> None:
        """Do the work once it has ended, without a thread that waits until then."""
        with self._lock:
            if self._ended.is_set():
                in_background(work)
            else:
                self._afterwards = work

    def signal(self, number: int) -> None:
        if not self._ended.is_set():
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def signal_group(self, number: int) -> None:
        if not self._ended.is_set():
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, number)

    def end(self, status: int) -> None:
        code = os.waitstatus_to_exitcode(status)
        with self._lock:
            self._code = code if code >= 0 else 128 - code
            self._ended.set()
            work, self._afterwards = self._afterwards, None
        if work:
            in_background(work)


class Children:
    """The only caller of wait() in the keeper."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._living: dict[int, Child] = {}
        self._unclaimed: deque[tuple[int, float, int]] = deque(maxlen=1024)  # pid, when it ended, status
        self._spawned = threading.Event()
        in_background(self._reap)

    def spawn(self, command: Sequence[str | Path], **options: Any) -> Child:
        """In a session of its own. The options are Popen's."""
        began = time.monotonic()
        process = subprocess.Popen(command, start_new_session=True, **{"stdin": subprocess.DEVNULL, **options})
        process.returncode = 0  # or Popen would wait for it too
        self._spawned.set()
        return self.adopt(process.pid, began)

    def adopt(self, pid: int, born_after: float) -> Child:
        """It may have ended already."""
        child = Child(pid)
        with self._lock:
            for ended, when, status in self._unclaimed:
                if ended == pid and when >= born_after:
                    child.end(status)
                    return child
            self._living[pid] = child
        return child

    def _reap(self) -> None:
        while True:
            self._spawned.clear()
            try:
                pid, status = os.wait()
            except ChildProcessError:
                self._spawned.wait()
                continue
            with self._lock:
                if child := self._living.pop(pid, None):
                    child.end(status)
                else:
                    self._unclaimed.append((pid, time.monotonic(), status))
