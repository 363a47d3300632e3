"""A measurement beside its peer's, and the table of them."""

import operator
import os
import platform
import sys
from dataclasses import dataclass

_MEETS = {">=": operator.ge, "<=": operator.le}


@dataclass(frozen=True)
class Figure:
    name: str
    ours: float
    peer: float
    target: str = ""  # on ours / peer, such as ">= 0.9" or "<= 1/4"

    @property
    def ratio(self):
        return self.ours / self.peer if self.peer else float("inf" if self.ours else 0)

    @property
    def missed(self):
        if not self.target:
            return False
        comparison, bound = self.target.split()
        numerator, _, denominator = bound.partition("/")
        return not _MEETS[comparison](self.ratio, float(numerator) / float(denominator or 1))


def report(figures, ours, peer):
    """Print a Markdown table as the figures come, and exit with 1 if one misses its target."""
    machine = f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}"
    print(f"{machine}, load average {os.getloadavg()[0]:.1f}\n")
    print(f"| {'':58} | {ours:>10} | {peer:>10} | {'Ratio':>6} | {'Target':15} |")
    print(f"|{'-' * 60}|{'-' * 11}:|{'-' * 11}:|{'-' * 7}:|{'-' * 17}|")
    missed = False
    for figure in figures:
        missed |= figure.missed
        verdict = figure.target + (" missed" if figure.missed else "")
        cells = f"{_number(figure.ours):>10} | {_number(figure.peer):>10} | {figure.ratio:6.2f}"
        print(f"| {figure.name:58} | {cells} | {verdict:15} |", flush=True)
    sys.exit(missed)


def _number(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
