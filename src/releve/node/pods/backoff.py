"""The growing wait between failures."""

FIRST, LONGEST = 10, 300


def longer(delay: int) -> int:
    return min(max(FIRST, delay * 2), LONGEST)


def spell(delay: int) -> str:
    """As Go prints a duration: 40s, 1m20s, 5m0s."""
    minutes, seconds = divmod(delay, 60)
    return f"{minutes}m{seconds}s" if minutes else f"{seconds}s"
