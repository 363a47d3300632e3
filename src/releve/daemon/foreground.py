"""Staying beside a running cluster, for a terminal or a service manager."""

import os
import signal
import socket
import sys
import time
from collections.abc import Callable

from releve.daemon import shutdown
from releve.daemon.folder import StateFolder
from releve.failure import Failure
from releve.host.keeper_client import launch

LOOK_EVERY = 0.5


def stay_in_foreground(folder: StateFolder, show: Callable[[str], None]) -> None:
    """Show the log until the cluster stops. Ctrl-C stops it. SIGTERM does not, so a service's restart spares pods."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    try:
        _tell_systemd("READY=1")
        with folder.log.open(errors="replace") as log:
            log.seek(0, os.SEEK_END)
            while launch.keeper_status(folder.host):
                time.sleep(LOOK_EVERY)
                if os.fstat(log.fileno()).st_size < log.tell():  # it was rotated
                    log.seek(0)
                show(log.read())
    except KeyboardInterrupt:
        shutdown.down(folder, lambda line: show(f"{line}\n"))
    if folder.started.exists():
        raise Failure("the cluster's keeper has ended: `releve up` brings it and every pod back")


def _tell_systemd(state: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notices:
            notices.sendto(state.encode(), f"\0{address[1:]}" if address.startswith("@") else address)
