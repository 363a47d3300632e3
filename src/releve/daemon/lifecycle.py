"""Starting the cluster of a state folder, and reaching its control process."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from releve.daemon.access import ask_control, kubeconfig_is_foreign, listen, write_kubeconfig
from releve.daemon.folder import StateFolder, write_private
from releve.daemon.settings import Settings
from releve.failure import Failure
from releve.host.keeper.protocol import ANOTHER_VERSION
from releve.host.keeper_client import launch
from releve.host.settings import HostSettings

FIXED_WHILE_RUNNING = ("runtime", "cgroup_parent", "publish_address")  # the keeper has built on them
ATTEMPTS_TO_REACH_CONTROL = 20  # each waits a quarter of a second longer than the last: about a minute in all
WRITE_SECONDS = 60


def up(folder: StateFolder, changes: dict[str, Any], tether: int | None = None) -> None:
    """Start whatever is not running, and return once pods can run. A tethered cluster goes, folder and all,
    when process `tether` ends.
    """
    with folder.locked():
        if kubeconfig_is_foreign(folder):
            raise Failure(f"{folder.kubeconfig} is not Relève's: move it, or choose another folder with --state-dir")
        before = folder.settings()
        settings = replace(before, **changes)
        if running := launch.keeper_status(folder.host):
            if not running.is_of_this_version:  # its control process is left running, to stop the pods gracefully
                raise Failure(ANOTHER_VERSION)
            _reconfigure(folder, before, settings, running.pids["control"])
        else:
            _start(folder, before, settings, tether)


def command_control(folder: StateFolder, path: str, timeout: float | None) -> None:
    _reach_control(folder)
    try:
        ask_control(folder, "POST", path, timeout)
    except (ConnectionError, TimeoutError):
        raise Failure(f"the cluster's control process stopped answering: see {folder.log}, and try again") from None


def host_settings(folder: StateFolder, settings: Settings) -> HostSettings:
    return HostSettings(
        folder=folder.host,
        runtime=settings.runtime,
        commands=settings.commands,
        commands_folder=settings.commands_folder,
        cgroup_parent=settings.cgroup_parent,
        publish_address=settings.publish_address,
        egress=settings.egress,
    )


def _start(folder: StateFolder, before: Settings, settings: Settings, tether: int | None) -> None:
    folder.refusal.unlink(missing_ok=True)
    python = (sys.executable, "-P", "-m")
    with listen(folder) as listener:
        keeper = host_settings(folder, settings)._replace(
            control=(*python, "releve.daemon.control", str(folder.root), str(listener.fileno())),
            proxy=(*python, "releve.proxy", *(("--trace", str(folder.proxy_trace)) if settings.trace else ())),
            tether=tether,
            discard=folder.root if tether else None,
        )
        try:
            _remember(folder, settings)
            with _ctrl_c_deferred():  # or `stop_keeper` could look for processes that are not yet written down
                launch.start_keeper(keeper, [listener.fileno()], folder.log)
                _issue_credentials(folder)
            _register_nodes(folder)
        except BaseException:
            folder.started.unlink(missing_ok=True)
            launch.stop_keeper(folder.host)
            write_private(folder.settings_file, before.to_json())  # flags that did not work are not kept
            raise


def _reconfigure(folder: StateFolder, before: Settings, settings: Settings, control: int | None) -> None:
    """New settings, or a new installation of Relève, take a new control process. Pods and traffic go on."""
    for name in FIXED_WHILE_RUNNING:
        if getattr(before, name) != getattr(settings, name):
            flag = f"--{name.replace('_', '-')}"
            raise Failure(f"cannot change {flag} while the cluster runs: stop it first with `releve down`")
    if settings != before or not folder.started.exists() or folder.started.read_text() != _installation():
        _remember(folder, settings)
        if control:
            with suppress(ProcessLookupError):
                os.kill(control, signal.SIGKILL)
    _issue_credentials(folder)
    _register_nodes(folder)


@contextmanager
def _ctrl_c_deferred() -> Iterator[None]:
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _remember(folder: StateFolder, settings: Settings) -> None:
    write_private(folder.settings_file, settings.to_json())
    write_private(folder.started, _installation())


def _installation() -> str:
    return f"{__file__} {Path(__file__).stat().st_mtime_ns}"


def _issue_credentials(folder: StateFolder) -> None:
    from releve.daemon.certificates import renew  # slow to import, and by now control is starting beside us

    write_kubeconfig(folder, renew(folder, datetime.now(UTC)))


def _register_nodes(folder: StateFolder) -> None:
    command_control(folder, "/releve/nodes", WRITE_SECONDS)


def _reach_control(folder: StateFolder) -> None:
    """The keeper holds the API's listener, so a request waits there for a control process that is starting."""
    for attempt in range(1, ATTEMPTS_TO_REACH_CONTROL + 1):
        with suppress(ConnectionError, TimeoutError):
            ask_control(folder, "GET", "/livez", timeout=attempt / 4)
            return
        with suppress(FileNotFoundError):
            raise Failure(folder.refusal.read_text())
        if not launch.keeper_status(folder.host):
            break
    raise Failure(f"the cluster's control process does not answer: {folder.log} says why")
