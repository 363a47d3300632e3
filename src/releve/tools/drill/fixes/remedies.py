"""What to do about each cause: a change to the user's manifests where there is one, and advice where there is not."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from math import ceil, inf

from releve.model.kinds import BUDGET
from releve.model.objects import clone
from releve.model.rounding import rolling_bounds
from releve.model.selectors import Selector
from releve.model.types.meta import Json
from releve.tools.drill.evidence.causes import Cause, Loss
from releve.tools.drill.evidence.timeline import Timeline
from releve.tools.drill.fixes.patches import NO_PATCH, Patch, Patches
from releve.tools.drill.fixes.shell import script_with_exec
from releve.tools.drill.settings import Scenario
from releve.tools.drill.subject import Subject, selects_pods_of
from releve.tools.release import Entry, Release, counterpart, of_kind, secrets_in

_PODS_QUOTED = 2
_SHUTDOWN_SECONDS = 5  # the least that a fix leaves an app between SIGTERM and SIGKILL

_HANDLE_SIGTERM = "Handle SIGTERM in the app: stop accepting, finish the open requests, then exit."
_CLOSE_CLEANLY = (
    "Close kept-alive connections cleanly: answer with `Connection: close` for a moment before exiting, or keep no"
    " connection for as long as the preStop sleep. A longer sleep alone does not help: a connection outlives routing."
)
_ALREADY = "The new manifests have what it takes; the pods that stopped were made from the old ones."


@dataclass(frozen=True)
class Fix:
    cause: Cause
    advice: str
    patch: Patch = NO_PATCH
    log: tuple[str, ...] = ()


@dataclass
class Case:
    subject: Subject
    old: Release
    new: Release
    scenario: Scenario
    timeline: Timeline
    logs: Mapping[str, Sequence[str]] = field(default_factory=dict)  # by pod name
    patches: Patches = field(init=False)

    def __post_init__(self) -> None:
        self.patches = Patches(secrets_in([*self.old, *self.new]))

    @property
    def arriving(self) -> list[Entry]:
        return [counterpart(entry, self.new) or entry for entry in self.subject.deployments]

    def change(self, cause: Cause, advice: str, entry: Entry, edit: Callable[[Json], None]) -> Fix:
        return Fix(cause, advice, self.patches.change(entry.manifest, edit) if entry.manifest else NO_PATCH)

    def container(self, entry: Entry, deployment: Json) -> Json:
        """The serving container, within the Deployment as it is written."""
        spec, name = _pod(deployment), self.subject.listener(entry).container["name"]
        every: list[Json] = [*spec["containers"], *(spec.get("initContainers") or ())]
        return next(each for each in every if each["name"] == name)


def fixes_for(losses: Sequence[Loss], case: Case) -> list[Fix]:
    """The commonest cause first. A loss between two faults is unexplained, yet both faults were seen."""
    blamed: dict[Cause, list[Loss]] = {cause: [] for cause, _ in Counter(each.cause for each in losses).most_common()}
    for loss in losses:
        for cause in dict.fromkeys(suspect.cause for suspect in loss.suspects):
            blamed.setdefault(cause, []).append(loss)
    return [fix for cause, group in blamed.items() if cause in _REMEDIES for fix in _REMEDIES[cause](case, group)]


def _pod(deployment: Json) -> Json:
    spec: Json = deployment["spec"]["template"]["spec"]
    return spec


def _grace(entry: Entry) -> int:
    return int(_pod(entry.stored)["terminationGracePeriodSeconds"])


def _on_stopping_pods(case: Case, remedy: Callable[[Entry], Fix | None]) -> Iterator[Fix]:
    """A pod stops by the spec that it was made from, so with --from the old manifests need the change as well."""
    for old, new in zip(case.subject.deployments, case.arriving, strict=True):
        for_new, for_old = remedy(new), None if old is new else remedy(old)
        if for_new:
            yield for_new
        if for_old and (for_old.patch.diff or not for_new):
            advice = "Make the same change to the old manifests: a pod stops by the spec that it was made from."
            yield Fix(for_old.cause, advice if for_new else f"{_ALREADY} {for_old.advice}", for_old.patch)


def _sleep_past_the_lag(case: Case, losses: Sequence[Loss]) -> Iterator[Fix]:
    deleted = {life.name: life.at("deleted") for life in case.timeline.lives.values()}
    seen = (loss.result.start - deleted[loss.pod] for loss in losses if loss.pod in deleted and not case.timeline.trace)
    lag = max([case.timeline.routing_lag, *seen])
    seconds = max(1, ceil(round(lag + min(2 * lag, 3), 1)))

    def remedy(entry: Entry) -> Fix | None:
        def edit(deployment: Json) -> None:
            container = case.container(entry, deployment)
            container["lifecycle"] = (container.get("lifecycle") or {}) | {"preStop": {"sleep": {"seconds": seconds}}}
            if _grace(entry) < seconds + _SHUTDOWN_SECONDS:
                _pod(deployment)["terminationGracePeriodSeconds"] = seconds + _grace(entry)

        why = f"routing sends a deleted pod traffic for about {lag:.1f} s more"
        sleep = case.subject.listener(entry).pre_stop
        if sleep is None:
            return Fix("routed-after-stop", f"Begin the preStop hook with a sleep of {seconds} s: {why}.")
        advice = f"Sleep {seconds} s in preStop, so that the app serves on: {why}."
        return case.change("routed-after-stop", advice, entry, edit) if min(sleep, _grace(entry)) < seconds else None

    yield from _on_stopping_pods(case, remedy)


def _probe_that_means_it(case: Case, losses: Sequence[Loss]) -> Iterator[Fix]:
    timeline = case.timeline
    wanting = Counter(loss.result.request for loss in losses if loss.result.status) or Counter([0])
    working = {result.request for result in timeline.counted if 200 <= result.status < 400 and not result.failure}
    plain = [timeline.requests[index] for index, _ in wanting.most_common() if index in working]
    path = next((request.target for request in plain if request.method == "GET"), None)
    for entry in case.arriving:
        port = case.subject.port["targetPort"]
        scheme = {"scheme": "HTTPS"} if case.subject.speaks_tls else {}
        action = {"httpGet": {"path": path, "port": port, **scheme}} if path else {"tcpSocket": {"port": port}}

        def edit(deployment: Json, entry: Entry = entry, action: Json = action) -> None:
            container = case.container(entry, deployment)
            probe = container.get("readinessProbe") or {"periodSeconds": 2}
            container["readinessProbe"] = action | {
                key: each for key, each in probe.items() if not isinstance(each, dict)
            }

        advice = "Give the container a readiness probe that passes only once it can serve."
        is_probed_so = (
            case.subject.readiness(entry).get("path") == path if path else case.subject.listener(entry).is_probed
        )
        if is_probed_so:
            yield Fix("routed-before-ready", "Make the readiness path fail until the app can serve every request.")
        else:
            yield case.change("routed-before-ready", advice, entry, edit)


def _stop_in_time(case: Case, losses: Sequence[Loss]) -> Iterator[Fix]:
    """An app that went on taking requests never got SIGTERM, or ignores it. One that stopped only needs more time."""
    signalled = {life.name: life.signalled for life in case.timeline.lives.values()}
    went_on = any(
        all(signalled.get(each.pod, inf) + 1 < loss.result.start for each in loss.suspects) for loss in losses
    )
    longest = max(result.end - result.start for result in case.timeline.counted if result.failure != "timeout")

    def remedy(entry: Entry) -> Fix | None:
        listener = case.subject.listener(entry)
        script = script_with_exec([*listener.container.get("command", ()), *listener.container.get("args", ())])
        needed = ceil((listener.pre_stop or 0) + longest) + _SHUTDOWN_SECONDS

        def lengthen(deployment: Json) -> None:
            _pod(deployment)["terminationGracePeriodSeconds"] = needed

        def hand_over(deployment: Json) -> None:
            container = case.container(entry, deployment)
            words = container.get("args") or container["command"]
            words[-1] = script

        if not went_on:
            advice = f"Raise the grace period to {needed} s: it must cover preStop and a request of {longest:.1f} s."
            return case.change("killed-at-deadline", advice, entry, lengthen) if _grace(entry) < needed else None
        if script:
            advice = "Start the app with `exec`: a shell as PID 1 does not pass SIGTERM on."
            return case.change("killed-at-deadline", advice, entry, hand_over)
        advice = (
            "The app served on until SIGKILL, so a longer grace period will not help. Handle SIGTERM (PID 1 has no"
            " default handler), and if a shell starts the app, have it do so with `exec`."
        )
        return Fix("killed-at-deadline", advice)

    yield from _on_stopping_pods(case, remedy)


def _keep_a_pod_ready(case: Case, losses: Sequence[Loss]) -> Iterator[Fix]:
    if case.scenario in ("drain", "kill-pod"):
        fixes = [fix for entry in case.arriving for fix in _survive_a_loss(case, entry)]
    else:
        fixes = [fix for entry in case.arriving for fix in (*_select_both(case, entry), *_surge_first(case, entry))]
    yield from fixes or [Fix("no-endpoints", "Keep a pod ready throughout: see what made the last ready one leave.")]


def _surge_first(case: Case, entry: Entry) -> Iterator[Fix]:
    def edit(deployment: Json) -> None:
        strategy = deployment["spec"].get("strategy") or {}
        surge = {} if rolling_bounds(spec)[0] and strategy.get("rollingUpdate") else {"maxSurge": 1}
        rolling = (strategy.get("rollingUpdate") or {}) | surge | {"maxUnavailable": 0}
        deployment["spec"]["strategy"] = strategy | {"type": "RollingUpdate", "rollingUpdate": rolling}

    spec = entry.stored["spec"]
    if spec["replicas"] and (spec["strategy"]["type"] == "Recreate" or rolling_bounds(spec)[1] >= spec["replicas"]):
        advice = "Start a new pod before an old one stops, if the two versions can run side by side."
        yield case.change("no-endpoints", advice, entry, edit)


def _select_both(case: Case, entry: Entry) -> Iterator[Fix]:
    service, old = (
        counterpart(case.subject.service, case.new) or case.subject.service,
        counterpart(entry, case.old) or entry,
    )
    if selects_pods_of(service, entry) and selects_pods_of(service, old):
        return
    before, after = (each.stored["spec"]["template"]["metadata"]["labels"] for each in (old, entry))
    shared = {name: value for name, value in after.items() if before.get(name) == value}
    kept = {name: shared[name] for name in service.stored["spec"].get("selector", {}) if name in shared}
    advice = "Have the Service select only labels that the old and the new pods share."
    yield case.change("no-endpoints", advice, service, lambda obj: obj["spec"].update(selector=kept or shared))


def _survive_a_loss(case: Case, entry: Entry) -> Iterator[Fix]:
    spec = entry.stored["spec"]
    if spec["replicas"] < 2:
        advice = "Run two replicas, so that one serves while the other is replaced."
        yield case.change("no-endpoints", advice, entry, lambda obj: obj["spec"].update(replicas=2))
    budgets = (Selector.of(each.stored["spec"].get("selector")) for each in of_kind(case.new, BUDGET))
    is_budgeted = any(budget.matches(spec["template"]["metadata"]["labels"]) for budget in budgets)
    if case.scenario == "drain" and entry.manifest and not is_budgeted:
        written = entry.manifest.object["metadata"]
        metadata = {key: written[key] for key in ("name", "namespace") if key in written}
        rule = {"maxUnavailable": 1, "selector": clone(spec["selector"])}
        budget = {"apiVersion": BUDGET.api_version, "kind": BUDGET.name, "metadata": metadata, "spec": rule}
        advice = "Add a disruption budget, so that a drain takes one pod at a time."
        yield Fix("no-endpoints", advice, case.patches.append(entry.manifest, budget))


def _read_the_log(case: Case, losses: Sequence[Loss]) -> Iterator[Fix]:
    """From the pods that are blamed or, if it is not known which answered, from the new ones."""
    blamed = [loss.pod for loss in losses if loss.pod] or [
        life.name for life in case.timeline.lives.values() if life.is_new
    ]
    logs = [case.logs[pod] for pod in dict.fromkeys(blamed) if case.logs.get(pod)]
    advice = "Mend the app." + (" Its last log lines:" if logs else " The pods at fault left no log.")
    yield Fix("app-error", advice, log=tuple(line for log in logs[:_PODS_QUOTED] for line in log))


_REMEDIES: dict[Cause, Callable[[Case, Sequence[Loss]], Iterator[Fix]]] = {
    "routed-before-ready": _probe_that_means_it,
    "routed-after-stop": _sleep_past_the_lag,
    "cut-in-flight": lambda case, losses: iter([Fix("cut-in-flight", _HANDLE_SIGTERM)]),
    "keep-alive-closed": lambda case, losses: iter([Fix("keep-alive-closed", _CLOSE_CLEANLY)]),
    "killed-at-deadline": _stop_in_time,
    "no-endpoints": _keep_a_pod_ready,
    "app-error": _read_the_log,
}
