"""What going from one release to another writes and leaves."""

from releve.release.objects import Entry, Release
from releve.release.removals import removed


def changed(before: Release[Entry], after: Release[Entry]) -> Release[Entry]:
    """Without the hooks."""
    differing = after.where(lambda entry: not (was := before.counterpart(entry)) or was.object != entry.object)
    return differing.without_hooks()


def upgraded(before: Release[Entry], after: Release[Entry]) -> Release[Entry]:
    """All that the cluster then holds."""
    gone = removed(before, after)
    return (before.where(lambda entry: entry not in gone) + after).distinct()
