"""How long commands take to run, beside an interpreter that does nothing."""

import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from benchmarks.figures import Figure, report

ROUNDS = 21
RELEVE = Path(sys.executable).with_name("releve")
EXAMPLE = Path(__file__).parents[1] / "examples/signalements.yaml"
COMMANDS = {
    "releve --help, ms": ([RELEVE, "--help"], "<= 8"),
    "releve check on one file, ms": ([RELEVE, "check", EXAMPLE], "<= 20"),
}


def milliseconds(argv):
    began = time.perf_counter()
    subprocess.run(argv, stdout=subprocess.DEVNULL, check=True)
    return (time.perf_counter() - began) * 1000


def figures():
    for name, (argv, target) in COMMANDS.items():
        turns = [(milliseconds(argv), milliseconds([sys.executable, "-c", "pass"])) for _ in range(ROUNDS)]
        yield Figure(name, *map(median, zip(*turns, strict=True)), target)


if __name__ == "__main__":
    report(figures(), "Relève", "python")
