"""What each pod is working on, so that it is not stopped in the middle."""

from collections.abc import Callable


class InFlight:
    """A piece of work is a request or a relayed connection."""

    def __init__(self) -> None:
        self._pods: dict[object, str] = {}
        self._waiting: list[tuple[set[object], Callable[[], None]]] = []

    def begin(self, work: object, pod: str) -> None:
        self._pods[work] = pod

    def end(self, work: object) -> None:
        if self._pods.pop(work, None) is None or not self._waiting:
            return
        for remaining, settled in self._waiting:
            remaining.discard(work)
            if not remaining:
                settled()
        self._waiting = [each for each in self._waiting if each[0]]

    def when_settled(self, pod: str, settled: Callable[[], None]) -> None:
        """Call back once the work that the pod has now is over. Work that begins later does not count."""
        if remaining := {work for work, its_pod in self._pods.items() if its_pod == pod}:
            self._waiting.append((remaining, settled))
        else:
            settled()
