"""The two clusters of a comparison: the one in a kubeconfig, and a Relève started for the run."""

import argparse
import os
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.support import usage
from tests.support.cluster import Cluster, started

# As /proc shows them, cut to 15 characters.
KUBERNETES_PROGRAMS = ("kube", "etcd", "containerd", "pause", "coredns", "dnsmasq", "k3s")


def comparison_parser(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--kubeconfig", type=Path, required=True, help="the peer; only a scratch namespace is used")
    return parser


class Peer(Cluster):
    def __init__(self, kubeconfig):
        self.kubeconfig, self.env = kubeconfig, os.environ.copy()

    def processes(self):
        """None, if it runs on other machines."""
        names = {pid: name.strip() for pid, name in usage.processes("comm").items()}
        return [pid for pid, name in names.items() if name.startswith(KUBERNETES_PROGRAMS) and name != "kubectl"]


@contextmanager
def releve(*flags):
    with tempfile.TemporaryDirectory() as folder, started(Path(folder), *flags) as cluster:
        yield cluster
