"""A cluster for one command, which leaves nothing behind even if that command is killed."""

import os
import socket
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, replace
from pathlib import Path

from releve.channel import Message
from releve.daemon import lifecycle, shutdown
from releve.daemon.folder import StateFolder, write_private
from releve.daemon.images import load_images
from releve.daemon.settings import Settings
from releve.daemon.status import status_of
from releve.failure import Failure
from releve.host.keeper_client import launch
from releve.node.runtime import Address

NOWHERE = ""


class TemporaryCluster:
    def __init__(self, folder: StateFolder) -> None:
        self._folder = folder
        self._new_socket = launch.cluster_socket(folder.host)
        self.kubeconfig, self.proxy_trace, self.moments = folder.kubeconfig, folder.proxy_trace, folder.moments

    def end_set_up(self) -> None:
        """Until now, routing followed the pods at once and probes were tried early."""
        write_private(self._folder.settings_file, replace(self._folder.settings(), prompt=False).to_json())
        lifecycle.command_control(self._folder, "/releve/reload", lifecycle.WRITE_SECONDS)

    def socket(self) -> socket.socket:
        """A TCP socket in the cluster's own network."""
        return self._new_socket()

    def process_trees(self) -> Sequence[Message]:
        return launch.process_trees(self._folder.host)

    def service_address(self, namespace: str, name: str, port: int) -> Address:
        for each in status_of(self._folder).services:
            if (each.namespace, each.name, each.port, each.protocol) == (namespace, name, port, "TCP"):
                host, _, listening_port = each.address.rpartition(":")
                return Address(host, int(listening_port))
        raise Failure(f"Service {namespace}/{name} has no route for port {port}")

    def ingress_address(self, scheme: str) -> Address:
        """Of the Ingress port for http or https, as `socket` reaches it. It opens once an Ingress has an address."""
        for each in status_of(self._folder).ingress:
            if each.scheme == scheme and not each.problem:
                host, _, port = each.address.rpartition(":")
                return Address(host, int(port))
        raise Failure(f"no Ingress is served over {scheme}")


@contextmanager
def throwaway_cluster(settings: Settings, image_archives: Sequence[Path] = ()) -> Iterator[TemporaryCluster]:
    folder = StateFolder(Path(tempfile.mkdtemp(prefix="releve-")))
    with ExitStack() as undo:
        undo.callback(folder.root.rmdir)
        undo.callback(shutdown.purge, folder)
        undo.callback(launch.stop_keeper, folder.host)  # nobody is served by now, so no pod needs a graceful stop
        private = {"publish_address": NOWHERE, "ingress_ports": [0, 0], "prompt": True}
        lifecycle.up(folder, asdict(settings) | private, tether=os.getpid())
        for archive in image_archives:
            load_images(folder, archive)
        yield TemporaryCluster(folder)
