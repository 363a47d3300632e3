"""The Deployment's arithmetic, as tables. Sets are written oldest first, and the last is the new one."""

import pytest

from releve.controllers.deployment import revisions, scaling
from releve.controllers.deployment.decision import decide
from releve.controllers.deployment.rollout import DESIRED_REPLICAS, MAX_REPLICAS, Rollout, seniority, size_of
from releve.model.annotations import REVISION
from releve.model.defaults import apply_defaults
from releve.model.kinds import DEPLOYMENT
from releve.model.objects import condition, timestamp
from tests.support.control_plane import deployment
from tests.support.manifests import name_of, rolling

NOW = 1_000_000
RECREATE = {"type": "Recreate"}


def stored(image, replicas, strategy, **spec):
    web = deployment(replicas=replicas, image=image, strategy=strategy, **spec)
    apply_defaults(DEPLOYMENT, web)
    web["metadata"] |= {"namespace": "default", "uid": "web", "generation": 1}
    return web


def rollout(replicas, strategy, *sets, made_for=None, reason="ReplicaSetUpdated", **spec):
    """Each set is its size and its available pods. `made_for` is the scale at which they were sized."""
    made = []
    for number, (size, available) in enumerate(sets, 1):
        parent = Rollout(stored(f"app:v{number}", made_for or replicas, strategy), None, made)
        replica_set = revisions.new_replica_set(parent, size)
        replica_set["metadata"] |= {"generation": 1, "creationTimestamp": timestamp(number)}
        replica_set["status"] = {"observedGeneration": 1, "replicas": size, "availableReplicas": available}
        made = [*made, replica_set]
    web = stored(f"app:v{len(sets)}", replicas, strategy, **spec)
    progress = {"type": "Progressing", "status": "True", "reason": reason, "lastUpdateTime": timestamp(NOW)}
    return Rollout.of(web | {"status": {"conditions": [progress]}}, made)


def next_sizes(rollout, old_pods=0):
    return [size_of(each) for each in sorted(decide(rollout, old_pods, NOW).sets, key=seniority)]


@pytest.mark.parametrize(
    ("replicas", "bounds", "sets", "sizes"),
    [
        pytest.param(3, ("25%", "25%"), [(3, 3), (0, 0)], [3, 1], id="surge rounds up"),
        pytest.param(3, ("25%", "25%"), [(3, 3), (1, 0)], [3, 1], id="unavailability rounds down"),
        pytest.param(3, (0, "25%"), [(3, 3), (0, 0)], [2, 0], id="two limits that round to zero allow one"),
        pytest.param(100, ("7%", 0), [(100, 100), (0, 0)], [100, 7], id="a percentage is exact"),
        pytest.param(3, (9, 0), [(3, 3), (0, 0)], [3, 3], id="the new set stops at replicas"),
        pytest.param(10, (3, 2), [(10, 10), (1, 1)], [10, 3], id="a step that grows does not also shrink"),
        pytest.param(10, (3, 2), [(8, 8), (5, 0)], [8, 5], id="a broken release cannot eat the old one"),
        pytest.param(10, (3, 2), [(8, 8), (5, 2)], [6, 5], id="each available new pod frees an old one"),
        pytest.param(4, (1, 1), [(4, 0), (1, 0)], [3, 1], id="a broken old release makes way for its fix"),
        pytest.param(6, (2, 1), [(4, 4), (2, 0), (2, 0)], [4, 1, 2], id="unavailable replicas go first"),
        pytest.param(6, (2, 0), [(3, 3), (3, 3), (2, 2)], [1, 3, 2], id="then the oldest set's"),
        pytest.param(4, (0, 2), [(2, 4), (2, 0)], [2, 2], id="a stale count of available pods frees nothing"),
    ],
)
def test_a_rolling_step(replicas, bounds, sets, sizes):
    assert next_sizes(rollout(replicas, rolling(*bounds), *sets)) == sizes


@pytest.mark.parametrize(
    ("before", "after", "surge", "sets", "sizes"),
    [
        (5, 10, 0, [3, 2], [6, 4]),
        (9, 4, 0, [1, 8], [0, 4]),
        (13, 8, 0, [3, 8, 2], [2, 5, 1]),
        (3, 4, 0, [1, 1, 1], [1, 1, 2]),
        (3, 2, 0, [1, 1, 1], [0, 1, 1]),
        (10, 30, 3, [8, 5], [20, 13]),
        pytest.param(4, 5, 0, [2, 2], [2, 3], id="a half rounds up"),
        (4, 0, 2, [3, 3], [0, 0]),
        pytest.param(4, 9, 2, [4, 0], [9, 0], id="a lone set takes it all"),
    ],
)
def test_a_change_of_scale_is_shared_in_proportion(before, after, surge, sets, sizes):
    stalled = rollout(after, rolling(surge, 1), *((size, 0) for size in sets), made_for=before)
    assert next_sizes(stalled) == sizes
    assert not scaling.was_rescaled(Rollout.of(stalled.deployment, decide(stalled, 0, NOW).sets))


def test_a_lone_set_that_already_has_the_new_size_still_notes_the_scale():
    [only] = decide(rollout(3, rolling(1, 1), (3, 3), made_for=4), 0, NOW).sets
    assert only["metadata"]["annotations"] == {REVISION: "1", DESIRED_REPLICAS: "3", MAX_REPLICAS: "4"}


def test_recreate_is_not_held_up_by_a_rescaling_that_it_cannot_share():
    assert next_sizes(rollout(6, RECREATE, (2, 2), (2, 2), made_for=4)) == [0, 2]


@pytest.mark.parametrize(("old_pods", "sizes"), [(1, [0, 0]), (0, [0, 3])])
def test_recreate_waits_for_the_last_old_pod(old_pods, sizes):
    assert next_sizes(rollout(3, RECREATE, (0, 0), (0, 0)), old_pods) == sizes


@pytest.mark.parametrize(("limit", "pruned"), [(3, []), (2, [0]), (1, [0]), (0, [0, 2])])
def test_history_loses_its_lowest_revisions_and_none_stands_in_for_one_with_pods(limit, pruned):
    history = rollout(1, rolling(1, 0), (0, 0), (1, 1), (0, 0), (1, 1), revisionHistoryLimit=limit)
    assert revisions.beyond_history(history) == [history.old[index] for index in pruned]


def test_a_pause_does_not_prune_the_set_that_it_brings_back():
    emptied = rollout(2, RECREATE, (0, 0), (0, 0), reason="DeploymentPaused", paused=True, revisionHistoryLimit=0)
    between = Rollout(emptied.deployment, None, emptied.old)
    assert next_sizes(between) == [2] and not decide(between, 0, NOW).prune


def test_a_long_revision_history_is_trimmed_from_the_front():
    again = rollout(1, rolling(1, 0), (0, 0), (1, 1))
    reused = again.old[0]
    reused["metadata"]["annotations"][revisions.REVISION_HISTORY] = ",".join(map(str, range(1000, 1400)))
    annotations = revisions.as_current(Rollout(again.deployment, reused, [again.new]), reused)["metadata"][
        "annotations"
    ]
    assert annotations[REVISION] == "3"
    assert annotations[revisions.REVISION_HISTORY] == ",".join(map(str, [*range(1001, 1400), 1]))


def test_a_long_name_is_cut_to_leave_room_for_the_hash():
    web = stored("app:v1", 1, rolling(1, 0))
    web["metadata"]["name"] = "w" * 253
    name = name_of(revisions.new_replica_set(Rollout(web, None, []), 1))
    assert len(name) == 253 and name.endswith(f"-{revisions.template_hash(web)}")


@pytest.mark.parametrize(
    ("former", "sets", "elapsed", "reason"),
    [
        ("ReplicaSetUpdated", [(3, 3), (1, 0)], 600, "ReplicaSetUpdated"),
        ("ReplicaSetUpdated", [(3, 3), (1, 0)], 601, "ProgressDeadlineExceeded"),
        ("NewReplicaSetAvailable", [(0, 0), (3, 0)], 9999, "NewReplicaSetAvailable"),
    ],
)
def test_the_deadline_is_strict_and_ends_with_the_rollout(former, sets, elapsed, reason):
    first = rollout(3, rolling(1, 0), *sets, reason=former)
    counted = Rollout.of(decide(first, 0, NOW).deployment, first.sets)
    assert condition(decide(counted, 0, NOW + elapsed).deployment, "Progressing")["reason"] == reason
