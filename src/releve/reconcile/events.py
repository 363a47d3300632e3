"""The events that `kubectl describe` shows."""

import asyncio
import contextlib
import hashlib
from itertools import islice, takewhile

from releve.model.errors import ApiError
from releve.model.kinds import EVENT
from releve.model.objects import Clock, Key, key_of, moment_of, timestamp
from releve.model.types.cluster import Event
from releve.model.types.meta import Resource
from releve.reconcile.api import Api

KEPT_EVENTS = 2000
KEPT_SECONDS = 3600
LONGEST_MESSAGE = 1024
MOST_SIMILAR = 9  # further messages with one reason about one object share a single event
SIMILAR_SECONDS = 600
COMBINED = "(combined from similar events): "


class Recorder:
    """Recording never waits and never fails. A repeated event raises the count of the first."""

    def __init__(self, api: Api, now: Clock) -> None:
        self._api, self._now = api, now
        self._unwritten: dict[Key, Event] = {}
        self._stored: dict[Key, Event] = {}  # the least recently written first
        self._similar: dict[tuple[str, ...], tuple[float, set[str]]] = {}  # the least recently seen first
        self._recorded = asyncio.Event()

    def normal(self, source: str, about: Resource, reason: str, message: str, field_path: str = "") -> None:
        self._record("Normal", source, about, reason, message, field_path)

    def warning(self, source: str, about: Resource, reason: str, message: str, field_path: str = "") -> None:
        self._record("Warning", source, about, reason, message, field_path)

    async def run(self) -> None:
        self._api.watch(EVENT, self._track)
        self._stored = dict(sorted(self._stored.items(), key=lambda item: _last_seen(item[1])))
        while await self._recorded.wait():
            self._recorded.clear()
            events, self._unwritten = self._unwritten, {}
            await asyncio.gather(*map(self._write, events.values()))
            # Pruning follows a write, not a timer, so that an idle cluster writes nothing.
            await asyncio.gather(*map(self._api.delete, self._outdated()), return_exceptions=True)

    def _record(self, severity: str, source: str, about: Resource, reason: str, message: str, field_path: str) -> None:
        metadata, stamp = about["metadata"], timestamp(self._now())
        topic = metadata["uid"], field_path, reason
        prefix = COMBINED if self._is_one_too_many(topic, message) else ""
        digest = hashlib.blake2s(repr((topic, prefix or message)).encode(), digest_size=4)
        subject = {
            "apiVersion": about["apiVersion"],
            "kind": about["kind"],
            "namespace": metadata.get("namespace", ""),
            "name": metadata["name"],
            "uid": metadata["uid"],
            "fieldPath": field_path,
        }
        key = Key(metadata.get("namespace", "default"), f"{metadata['name'][:236]}.{digest.hexdigest()}")
        event = self._unwritten.setdefault(
            key,
            {
                "apiVersion": "v1",
                "kind": "Event",
                "metadata": {"namespace": key.namespace, "name": key.name},
                "involvedObject": {field: value for field, value in subject.items() if value},
                "type": severity,
                "reason": reason,
                "source": {"component": source},
                "reportingComponent": source,
                "reportingInstance": "",
                "firstTimestamp": stamp,
                "count": 0,
            },
        )
        event["count"] += 1
        event["lastTimestamp"], event["message"] = stamp, (prefix + message)[:LONGEST_MESSAGE]
        self._recorded.set()

    def _is_one_too_many(self, topic: tuple[str, ...], message: str) -> bool:
        """So that one large rollout does not push every other event out."""
        now = self._now()
        seen, messages = self._similar.pop(topic, (now, set()))
        if now - seen > SIMILAR_SECONDS:
            messages.clear()
        if len(messages) < MOST_SIMILAR:
            messages.add(message)
        self._similar[topic] = now, messages
        if len(self._similar) > KEPT_EVENTS:
            del self._similar[next(iter(self._similar))]
        return message not in messages

    async def _write(self, event: Event) -> None:
        with contextlib.suppress(ApiError):  # a namespace that is going, or a full disk
            if first := self._api.get(EVENT, key_of(event)):
                count = first.get("count", 1) + event["count"]
                repeated: Event = {**event, "metadata": first["metadata"], "count": count}
                repeated["firstTimestamp"] = first.get("firstTimestamp") or event["firstTimestamp"]
                await self._api.update(repeated)
            else:
                await self._api.create(event)

    def _track(self, before: Event | None, after: Event | None) -> None:
        if before:
            del self._stored[key_of(before)]
        if after:
            self._stored[key_of(after)] = after

    def _outdated(self) -> list[Event]:
        oldest_first = iter(self._stored.values())
        surplus = list(islice(oldest_first, max(0, len(self._stored) - KEPT_EVENTS)))
        horizon = self._now() - KEPT_SECONDS
        return [*surplus, *takewhile(lambda event: _last_seen(event) < horizon, oldest_first)]


def _last_seen(event: Event) -> float:
    return moment_of(event.get("lastTimestamp") or event["metadata"]["creationTimestamp"])
