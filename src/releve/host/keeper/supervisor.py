"""The part of the keeper that stays in the host's namespaces: it restarts control, and clears up at the end.

The launcher is on standard input. It sends its options, and is told once the keeper serves, or why it cannot.
"""

import gc
import os
import resource
import select
import signal
import socket
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from releve.channel import Channel, Message
from releve.host.keeper import cgroups, protocol, startup
from releve.host.keeper.egress import host_has_a_route_out, pasta_command
from releve.host.keeper.isolation import remove_tree
from releve.host.keeper.process_table import CONTROL, PASTA, SUPERVISOR, ProcessTable, birth, sweep
from releve.host.keeper.protocol import LaunchOptions
from releve.host.keeper.resolvers import LOOK_EVERY, ResolverWatch
from releve.host.keeper.restarted import Restarted
from releve.host.settings import HostSettings

_ROTATE_LOG_AT = 10 << 20
_MOST_DESCRIPTORS = 1 << 20


class _Supervisor:
    def __init__(self, settings: HostSettings, options: LaunchOptions) -> None:
        self._settings = settings
        self._options = options
        self._process_table = ProcessTable(settings.folder)
        self._process_table.record(SUPERVISOR, os.getpid())
        self._tether_birth = birth(settings.tether) if settings.tether else None

    def run(self, launcher: Channel) -> None:
        try:
            keeper, commands = self._start(launcher)
            _tell(launcher, {})
            self._watch(keeper, commands)
        except (OSError, EOFError) as error:
            _tell(launcher, {"error": protocol.describe(error) or f"the keeper stopped, as {self._options.log} tells"})
        finally:
            self._process_table.end(CONTROL, signal.SIGTERM, within=3)
            sweep(self._settings.folder)
        if self._settings.discard and self._is_abandoned():
            remove_tree(self._settings.discard)

    def _start(self, launcher: Channel) -> tuple[Channel, list[Restarted]]:
        folder, isolated = self._settings.folder, self._settings.runtime == "containers"
        cgroup = cgroups.claim(folder, self._settings.cgroup_parent) if isolated else None
        with protocol.listen(folder / protocol.SOCKET) as listener:
            commands = self._start_control()  # first, as it takes the longest; it waits at the keeper's socket
            keeper = self._fork_keeper(launcher, listener, cgroup)
        report, _ = keeper.next_message()
        if "error" in report:
            raise OSError(report["error"])
        if "egress" in report:
            pasta = pasta_command(self._options.pasta, report["egress"])
            commands.append(Restarted(PASTA, pasta, self._process_table, 10, can_work=host_has_a_route_out))
            commands[-1].keep_running()
        return keeper, commands

    def _start_control(self) -> list[Restarted]:
        if not self._settings.control:
            return []
        control = Restarted(CONTROL, self._settings.control, self._process_table, 2, self._options.descriptors)
        control.keep_running()
        return [control]

    def _fork_keeper(self, launcher: Channel, listener: socket.socket, cgroup: cgroups.Cgroup | None) -> Channel:
        """Each of the two ends when the channel between them closes."""
        ours, theirs = socket.socketpair()
        with theirs:
            gc.freeze()  # so that the two processes go on sharing what has been imported
            if not (child := os.fork()):
                for descriptor in (ours.detach(), launcher.socket.detach(), *self._options.descriptors):
                    os.close(descriptor)
                self._be_keeper(Channel(theirs), listener, cgroup)
        if self._settings.runtime == "containers":  # it forks once more, into a PID namespace
            os.waitpid(child, 0)
        return Channel(ours)

    def _be_keeper(self, supervisor: Channel, listener: socket.socket, cgroup: cgroups.Cgroup | None) -> NoReturn:
        try:
            startup.run(self._settings, self._options, listener, cgroup, supervisor)
            if self._settings.runtime == "processes":  # containers need no help: they end with their PID namespace
                self._process_table.kill_others()
        except OSError as error:
            _tell(supervisor, {"error": protocol.describe(error)})
        except Exception as error:
            sys.excepthook(type(error), error, error.__traceback__)
        finally:
            os._exit(0)

    def _watch(self, keeper: Channel, commands: Sequence[Restarted]) -> None:
        """Until the keeper or the tether dies, or SIGTERM comes."""
        signals, wakeup = os.pipe()
        os.set_blocking(wakeup, False)
        signal.set_wakeup_fd(wakeup)
        for number in (signal.SIGCHLD, signal.SIGTERM):
            signal.signal(number, lambda *_: None)
        resolvers = ResolverWatch(keeper)
        while not self._is_abandoned():
            if self._settings.runtime == "containers":
                resolvers.send_if_changed()
            patience = min([0.2 if self._settings.tether else LOOK_EVERY, *(each.keep_running() for each in commands)])
            ready, _, _ = select.select([keeper.socket.fileno(), signals], [], [], patience)
            if keeper.socket.fileno() in ready:
                with suppress(OSError):
                    print("releve: the keeper has died, so the cluster stops", file=sys.stderr, flush=True)
                return
            if ready and signal.SIGTERM in os.read(signals, 256):
                return
            _rotate(Path(self._options.log))

    def _is_abandoned(self) -> bool:
        tether = self._settings.tether
        return tether is not None and (not self._tether_birth or birth(tether) != self._tether_birth)


def _tell(peer: Channel, message: Message) -> None:
    with suppress(OSError):
        peer.send(message)
    peer.close()


def _rotate(log: Path) -> None:
    """By copying, as several processes hold it open."""
    with suppress(OSError):
        if log.stat().st_size > _ROTATE_LOG_AT:
            subprocess.run(["cp", log, f"{log}.1"], stderr=subprocess.DEVNULL)
            os.truncate(log, 0)


def _raise_descriptor_limit() -> None:
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, _MOST_DESCRIPTORS), hard))


def _reset_signals() -> None:
    """Those that `nohup` or a shell's `&` ignores would be ignored in every pod."""
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGCHLD):
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])


def main() -> None:
    if os.fork():  # so that the launcher has no child to wait for later
        os._exit(0)
    os.setsid()
    _reset_signals()
    launcher = Channel(socket.socket(fileno=os.dup(0)))
    with Path(os.devnull).open() as nothing:
        os.dup2(nothing.fileno(), 0)
    message, _ = launcher.next_message()
    settings = HostSettings(**message["settings"])
    _raise_descriptor_limit()
    _Supervisor(settings._replace(folder=Path(settings.folder)), LaunchOptions(*message["options"])).run(launcher)
    os._exit(0)
