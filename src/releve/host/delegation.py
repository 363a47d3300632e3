"""Getting a cgroup without root: on cgroup v2, a user's systemd delegates one to whoever asks."""

import os
import shutil
import subprocess
from collections.abc import Sequence

from releve.host.keeper import cgroups


def _scope(command: Sequence[str]) -> list[str]:
    unit = f"--unit={cgroups.SCOPE_PREFIX}{os.urandom(4).hex()}"
    return ["systemd-run", "--user", "--scope", "--quiet", "--collect", "--property=Delegate=yes", unit, *command]


def in_delegated_scope(command: Sequence[str]) -> list[str]:
    """The command, wrapped if that is needed and will work."""
    needed = os.geteuid() != 0 and cgroups.is_unified() and shutil.which("systemd-run")
    if needed and subprocess.run(_scope(["true"]), capture_output=True).returncode == 0:
        return _scope(command)
    return list(command)
