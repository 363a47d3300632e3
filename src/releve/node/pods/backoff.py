"""The growing wait between failures."""

FIRST, LONGEST = 10, 300
ERROR_SHOWN = 2.0  # how long a failure stands in the status before CrashLoopBackOff or ImagePullBackOff takes its place


def longer(delay: int) -> int:
    return min(max(FIRST, delay * 2), LONGEST)


def spell(delay: int) -> str:
    """As Go prints a duration: 40s, 1m20s, 5m0s."""
    minutes, seconds = divmod(delay, 60)
    return f"{minutes}m{seconds}s" if minutes else f"{seconds}s"
