"""Stopping a cluster in bounded time, whatever state its control process is in."""

import json
import os
import shutil
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from releve.daemon.access import ask_control, kubeconfig_is_foreign
from releve.daemon.folder import StateFolder
from releve.failure import Failure
from releve.host.keeper_client import launch
from releve.model.pods import container_statuses
from releve.model.types.meta import Json

Say = Callable[[str], None]

QUIET_FOR = 1.0  # seconds of waiting that need no word
PATIENCE, PATIENCE_FOR_A_NEW_ONE = 5, 15
PAST_THE_GRACE_PERIOD = 20
MOST_NAMES = 5


def down(folder: StateFolder, say: Say) -> bool:
    """Stop pods gracefully, then everything else. Says whether anything was running."""
    if not folder.private.exists():
        return False
    with held_down(folder, say) as was_running:
        return was_running


@contextmanager
def held_down(folder: StateFolder, say: Say) -> Iterator[bool]:
    """Stop the cluster, and let no `up` start it during the block. Yields whether anything was running."""
    with folder.locked():
        folder.started.unlink(missing_ok=True)
        running = True
        try:
            # If control cannot, or the keeper is of another version, the keeper still ends every pod.
            with suppress(Failure, OSError):
                if running := launch.keeper_status(folder.host) is not None:
                    _stop_pods(folder, say)
        finally:
            launch.stop_keeper(folder.host)
        yield running


def purge(folder: StateFolder) -> bool:
    """Remove all that is ours from the folder of a cluster that is down. Says whether there was anything."""
    if not folder.private.exists():
        return False
    with folder.locked():
        launch.purge(folder.host)
        shutil.rmtree(folder.private)
        if not kubeconfig_is_foreign(folder):
            folder.kubeconfig.unlink(missing_ok=True)
    return True


def _stop_pods(folder: StateFolder, say: Say) -> None:
    """On return they have stopped, or control cannot stop them and the keeper is left to kill them."""
    deadline, was_replaced = None, False
    began = time.monotonic()
    while (keeper := launch.keeper_status(folder.host)) and not folder.refusal.exists():
        if not _responds(folder, PATIENCE_FOR_A_NEW_ONE if was_replaced else PATIENCE, say):
            if was_replaced:
                return say(f"The new one does not respond either, so the pods are killed: see {folder.log}.")
            say("Replacing the control process, so that the pods can stop gracefully.")
            if control := keeper.pids["control"]:
                with suppress(ProcessLookupError):
                    os.kill(control, signal.SIGKILL)
            was_replaced = True
            continue
        with suppress(ConnectionError, TimeoutError):
            ask_control(folder, "POST", "/releve/stop-pods", timeout=2 * QUIET_FOR)
            return None
        if deadline is None and (pods := _running_pods(folder)):
            grace = max(each["spec"]["terminationGracePeriodSeconds"] for each in pods)
            deadline = time.monotonic() + grace + PAST_THE_GRACE_PERIOD
            say(f"Waiting up to {grace} s for pods to stop: {_names(pods)}. Ctrl-C kills them.")
        if time.monotonic() > (deadline or began + 2 * PAST_THE_GRACE_PERIOD):
            return say(f"The pods have not stopped in time, so they are killed: see {folder.log}.")
    return None


def _responds(folder: StateFolder, patience: float, say: Say) -> bool:
    if _is_live(folder, QUIET_FOR):
        return True
    say(f"Waiting up to {patience} s for the control process to respond.")
    return _is_live(folder, patience)


def _is_live(folder: StateFolder, within: float) -> bool:
    """True too once there is no control process to wait for."""
    deadline = time.monotonic() + within
    while (left := deadline - time.monotonic()) > 0:
        with suppress(ConnectionError, TimeoutError):
            ask_control(folder, "GET", "/livez", timeout=min(left, PATIENCE))
            return True
        if folder.refusal.exists() or not launch.keeper_status(folder.host):
            return True
        time.sleep(0.05)
    return False


def _running_pods(folder: StateFolder) -> list[Json]:
    def runs(pod: Json) -> bool:
        statuses = container_statuses(pod)
        return any("running" in each["state"] for each in statuses)

    with suppress(ConnectionError, TimeoutError):
        return list(filter(runs, json.loads(ask_control(folder, "GET", "/api/v1/pods", PATIENCE))["items"]))
    return []


def _names(pods: list[Json]) -> str:
    names = ", ".join("{namespace}/{name}".format_map(each["metadata"]) for each in pods[:MOST_NAMES])
    return f"{names} and {len(pods) - MOST_NAMES} more" if len(pods) > MOST_NAMES else names
