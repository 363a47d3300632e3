"""The events that `kubectl describe` shows."""

import asyncio
import contextlib
from itertools import islice, takewhile
from typing import NamedTuple

from releve.model.errors import ApiError
from releve.model.kinds import EVENT
from releve.model.objects import Clock, Key, key_of, moment_of, timestamp
from releve.model.types.cluster import Event
from releve.model.types.meta import Resource
from releve.reconcile.api import Api
from releve.reconcile.writes import without_zeros

KEPT_EVENTS = 2000
KEPT_SECONDS = 3600
LONGEST_MESSAGE = 1024
LONGEST_PREFIX = 236  # of a name, which leaves room for its suffix
MOST_SIMILAR = 9  # further messages on one topic share a single event
SIMILAR_SECONDS = 600
COMBINED = "(combined from similar events): "


class _Topic(NamedTuple):
    uid: str
    field_path: str
    reason: str


_Identity = tuple[_Topic, str]  # what makes one event a repeat of another


class Recorder:
    """Recording never waits and never fails. A repeated event raises the count of the first."""

    def __init__(self, api: Api, now: Clock) -> None:
        self._api, self._now = api, now
        self._unwritten: dict[_Identity, Event] = {}
        self._stored: dict[Key, Event] = {}  # the least recently written first
        self._keys: dict[_Identity, Key] = {}
        self._similar: dict[_Topic, tuple[float, set[str]]] = {}  # the least recently seen first
        self._serial = 0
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
        if self._is_one_too_many(_Topic(metadata["uid"], field_path, reason), message):
            message = COMBINED + message
        subject = {
            "apiVersion": about["apiVersion"],
            "kind": about["kind"],
            "namespace": metadata.get("namespace"),
            "name": metadata["name"],
            "uid": metadata["uid"],
            "fieldPath": field_path,
        }
        event: Event = {
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {"namespace": metadata.get("namespace", "default"), "name": self._name_after(metadata["name"])},
            "involvedObject": without_zeros(subject),
            "type": severity,
            "reason": reason,
            "message": message[:LONGEST_MESSAGE],
            "source": {"component": source},
            "reportingComponent": source,
            "reportingInstance": "",
            "firstTimestamp": stamp,
            "lastTimestamp": stamp,
            "count": 1,
        }
        identity = _identity(event)
        self._unwritten[identity] = _repeating(self._unwritten.get(identity), event)
        self._recorded.set()

    def _name_after(self, subject: str) -> str:
        """Stamps are whole seconds, so within one it is the names that keep events in order."""
        self._serial = max(self._serial + 1, int(self._now() * 1e9))
        return f"{subject[:LONGEST_PREFIX]}.{self._serial:x}"

    def _is_one_too_many(self, topic: _Topic, message: str) -> bool:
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
            if key := self._keys.get(_identity(event)):
                await self._api.update(_repeating(self._stored[key], event))
            else:
                await self._api.create(event)

    def _track(self, before: Event | None, after: Event | None) -> None:
        if before:
            del self._stored[key_of(before)]
            self._keys.pop(_identity(before), None)
        if after:
            self._stored[key_of(after)] = after
            self._keys[_identity(after)] = key_of(after)

    def _outdated(self) -> list[Event]:
        oldest_first = iter(self._stored.values())
        surplus = list(islice(oldest_first, max(0, len(self._stored) - KEPT_EVENTS)))
        horizon = self._now() - KEPT_SECONDS
        return [*surplus, *takewhile(lambda event: _last_seen(event) < horizon, oldest_first)]


def _identity(event: Event) -> _Identity:
    subject, message = event.get("involvedObject", {}), event.get("message", "")
    topic = _Topic(subject.get("uid", ""), subject.get("fieldPath", ""), event.get("reason", ""))
    return topic, COMBINED if message.startswith(COMBINED) else message


def _repeating(first: Event | None, event: Event) -> Event:
    if not first:
        return event
    count = first.get("count", 1) + event["count"]
    return {**first, "count": count, "message": event["message"], "lastTimestamp": event["lastTimestamp"]}


def _last_seen(event: Event) -> float:
    return moment_of(event.get("lastTimestamp") or event["metadata"]["creationTimestamp"])
