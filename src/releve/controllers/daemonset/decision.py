"""One pass over a DaemonSet, as a pure function."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct

from releve.controllers.daemonset.rollout import Rollout, hash_of
from releve.controllers.history import beyond_limit, revision_of
from releve.model.objects import is_terminating
from releve.model.pods import is_active, is_finished, is_ready
from releve.model.types.pod import Pod
from releve.model.types.sets import ControllerRevision


class Decision(Struct, frozen=True):
    create: Sequence[str] = ()  # a pod on each of these nodes
    delete: Sequence[Pod] = ()
    prune: Sequence[ControllerRevision] = ()


class _NodePods(NamedTuple):
    """Those that are not stopping. With surge a node may have one of each."""

    node: str
    old: Pod | None
    new: Pod | None


def decide(rollout: Rollout) -> Decision:
    """An update only moves on once each node has the pods that it should."""
    if is_terminating(rollout.daemon_set):
        return Decision()
    create, delete = [node for node in rollout.desired if not rollout.pods.get(node)], list(_unwanted(rollout))
    if rollout.rolls and not create and all(map(is_finished, delete)):
        step = _surge(rollout) if rollout.bounds[0] else _replace(rollout)
        create, delete = [*step.create], [*delete, *step.delete]
    return Decision(create, delete, _beyond_history(rollout))


def _unwanted(rollout: Rollout) -> Iterator[Pod]:
    for node, pods in rollout.pods.items():
        present = [pod for pod in pods if not is_terminating(pod)]
        if node not in rollout.nodes or not rollout.nodes[node].may_stay:
            yield from present
        else:
            yield from filter(is_finished, present)
            yield from _surplus(rollout, list(filter(is_active, present)))


def _surplus(rollout: Rollout, pods: Sequence[Pod]) -> list[Pod]:
    """Of one node's pods. With surge, the old one stays while it serves and the new one cannot yet."""
    # Kubernetes keeps the oldest, which may be one that does not serve: ages are known only to the second.
    pods = sorted(pods, key=lambda pod: (not rollout.availability.holds(pod), not is_ready(pod)))
    if not rollout.bounds[0]:
        return list(pods[1:])
    old, new = [pod for pod in pods if not rollout.is_updated(pod)], list(filter(rollout.is_updated, pods))
    is_replaced = old and new and (not is_ready(old[0]) or rollout.availability.holds(new[0]))
    return [*(old if is_replaced else old[1:]), *new[1:]]


def _per_node(rollout: Rollout) -> Iterator[_NodePods]:
    for node in rollout.desired:
        active = list(filter(is_active, rollout.pods[node]))
        old = next((pod for pod in active if not rollout.is_updated(pod)), None)
        yield _NodePods(node, old, next(filter(rollout.is_updated, active), None))


def _replace(rollout: Rollout) -> Decision:
    """Old pods that do not serve go at once. The others go as far as maxUnavailable has room."""
    nodes, is_available = list(_per_node(rollout)), rollout.availability.holds
    serving = [pod for each in nodes if (pod := each.old or each.new) and is_available(pod)]
    sick = [each.old for each in nodes if each.old and not is_available(each.old)]
    room = max(0, rollout.bounds[1] - (len(rollout.desired) - len(serving)))
    return Decision(delete=[*sick, *[pod for pod in serving if not rollout.is_updated(pod)][:room]])


def _surge(rollout: Rollout) -> Decision:
    """A new pod starts at once beside an old one that does not serve, and elsewhere as far as maxSurge has room."""
    nodes, is_available = list(_per_node(rollout)), rollout.availability.holds
    waiting = {each.node: each.old for each in nodes if each.old and not each.new}
    sick = [node for node, old in waiting.items() if not is_available(old)]
    room = max(0, rollout.bounds[0] - sum(bool(each.old and each.new) for each in nodes))
    return Decision(create=[*sick, *[node for node, old in waiting.items() if is_available(old)][:room]])


def _beyond_history(rollout: Rollout) -> list[ControllerRevision]:
    """The old revisions that still have pods count towards the limit, and are kept."""
    old, used = rollout.revisions[:-1], set(map(revision_of, rollout.all_pods))
    unused = [each for each in old if hash_of(each) not in used]
    limit = rollout.daemon_set["spec"]["revisionHistoryLimit"] - (len(old) - len(unused))
    return list(beyond_limit(unused, max(0, limit)))
