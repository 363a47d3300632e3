"""Marks for tests that need more than Python. Each skips with its reason."""

import os
import shutil
from pathlib import Path

import pytest

SYSTEM_PYTHON = Path("/usr/bin/python3")


def missing(*programs):
    return [program for program in programs if not shutil.which(program)]


def programs(*names):
    return pytest.mark.skipif(bool(missing(*names)), reason=f"needs {', '.join(missing(*names))} on PATH")


def why_no_containers():
    """Containers need runc, and the programs that the test images are made of."""
    if lacking := missing("runc", "busybox", "nginx", str(SYSTEM_PYTHON)):
        return f"needs {', '.join(lacking)} to run containers"
    return "" if os.geteuid() == 0 else "needs root, to enforce every setting of a container"


root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
containers = pytest.mark.skipif(bool(why_no_containers()), reason=why_no_containers())
kubectl = programs("kubectl")
