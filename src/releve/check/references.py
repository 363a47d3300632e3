"""Rules about a name, a port or a key that a release takes away while another object still refers to it."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from releve.check.findings import Finding
from releve.check.release import CheckedRelease
from releve.check.subjects import Subject
from releve.model.ingresses import service_backends
from releve.model.kinds import CONFIG_MAP, INGRESS, SERVICE, Kind
from releve.model.paths import Steps
from releve.release.commands import variables_of, words_of
from releve.release.references import configuration_of, references
from releve.release.removals import is_helms_to_delete

_ADDRESS = re.compile(
    r"(?<![\w.-])(?P<scheme>http://)?(?P<name>[a-z][a-z0-9-]*)"
    r"(?:\.(?P<namespace>[a-z0-9-]+)(?:\.svc(?:\.cluster\.local)?)?)?(?::(?P<port>\d+))?(?![\w.:-])"
)


class Use(NamedTuple):
    kind: Kind[Any]
    name: str
    parts: tuple[int | str, ...]  # a Service's ports, by number or name, or the keys of a ConfigMap or a Secret
    at: Steps


def check_references(old: CheckedRelease, new: CheckedRelease, after: CheckedRelease) -> Iterator[Finding]:
    for user in after:
        uses = list(_uses(user, after))
        for use in uses:
            yield from _broken(user, use, old, new)
        if user.is_rolled and (running := old.variant_of(user)) and old.sizes_of(running)[0]:
            kept = {use[:3] for use in uses}
            for use in (each for each in _uses(running, old) if each.kind is SERVICE and each[:3] not in kept):
                yield from _broken_meanwhile(running, use, old, new)


def _broken(user: Subject, use: Use, old: CheckedRelease, new: CheckedRelease) -> Iterator[Finding]:
    before, now = old.named(use.kind, use.name, user), new.named(use.kind, use.name, user)
    is_left_behind = not now and new.variant_of(user) is user
    if before and now and (lost := _lost(use, before, now)):
        consequence = "its requests will fail" if use.kind is SERVICE else "no new pod of it will start"
        message = f"{now} no longer has {lost}, which {user} refers to: {consequence}."
        yield from user.finding("reference-broken", use.at, message, f"Keep {lost} until nothing refers to it.")
    elif before and is_left_behind and (added := [each for each in new.of_kind(use.kind) if not old.variant_of(each)]):
        is_deleted = is_helms_to_delete(before)
        fate = "Helm deletes it" if is_deleted else "that works only while it is left on the cluster"
        message = f"It refers to {before}, which the new manifests no longer have: {fate}."
        rule = "reference-broken" if is_deleted else "reference-to-old-name"
        yield from user.finding(rule, use.at, message, f"Refer to its new name, which may be {added[0].name}.")


def _broken_meanwhile(running: Subject, use: Use, old: CheckedRelease, new: CheckedRelease) -> Iterator[Finding]:
    before, now = old.named(SERVICE, use.name, running), new.named(SERVICE, use.name, running)
    if before and now and (lost := _lost(use, before, now)):
        message = f"It no longer has {lost}, which the running pods of {running} call: they fail until replaced."
        fix = "Offer both ports in this release, and remove the old one in the next."
        yield from now.finding("reference-broken", ("spec", "ports"), message, fix)


def _lost(use: Use, before: Subject, now: Subject) -> str:
    noun = "port" if use.kind is SERVICE else "key"
    is_direct = now.spec.get("clusterIP") == "None" or now.spec.get("type") == "ExternalName"  # any port gets through
    gone = (each for each in use.parts if each in _parts(before) - _parts(now) and not is_direct)
    return next((f"{noun} {each}" for each in gone), "")


def _parts(subject: Subject) -> set[int | str]:
    keys = {key for field in ("data", "binaryData", "stringData") for key in subject.stored.get(field) or ()}
    return keys | {port.get(field) for port in subject.spec.get("ports", ()) for field in ("port", "name")}


def _uses(user: Subject, release: CheckedRelease) -> Iterator[Use]:
    if user.kind is INGRESS:
        for _, _, service, at in service_backends(user.stored):
            yield Use(SERVICE, service.get("name", ""), tuple(service.get("port", {}).values()), at)
    if user.pod:
        at = (*user.pod_at, "spec")
        yield from (
            Use(each.kind, each.name, each.keys, at) for each in references(user.stored) if not each.is_optional
        )
        yield from _addresses(user, release)


def _addresses(workload: Subject, release: CheckedRelease) -> Iterator[Use]:
    """Such as `api:8080` and `http://api`, in its commands, its variables and the ConfigMaps that it reads."""
    texts: list[tuple[str, Steps]] = [
        (text, at) for each, at in workload.containers() for text in (*words_of(each), *variables_of(each).values())
    ]
    for name in (name for kind, name in configuration_of(workload.stored) if kind is CONFIG_MAP):
        if config := release.named(CONFIG_MAP, name, workload):
            texts += [(text, (*workload.pod_at, "spec")) for text in config.stored.get("data", {}).values()]
    for text, at in texts:
        for found in _ADDRESS.finditer(text):
            if (found["scheme"] or found["port"]) and found["namespace"] in (None, workload.home):
                yield Use(SERVICE, found["name"], (int(found["port"] or 80),), at)
