"""What processes use, as /proc tells it."""

import os
import re
from contextlib import suppress
from pathlib import Path


def stat(pid):
    """The fields of /proc/PID/stat from the state on."""
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def cpu_seconds(pid):
    """With that of the children it has waited for."""
    return sum(map(int, stat(pid)[11:15])) / os.sysconf("SC_CLK_TCK")


def megabytes(pid, measure="Pss"):
    return int(re.search(rf"^{measure}:\s+(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text(), re.M)[1]) / 1024


def descriptors(pid):
    return len(list(Path(f"/proc/{pid}/fd").iterdir()))


def processes(file):
    """One file of every living process, by pid."""
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if stat(folder.name)[0] != "Z":
                found[int(folder.name)] = (folder / file).read_text(errors="replace")
    return found


def own_processes(cluster):
    """A Relève's processes, less its pods: the three that `status` names, and the one that restarts control."""
    pids = cluster.status()["pids"]
    return {*pids.values(), int(stat(pids["control"])[1])}
