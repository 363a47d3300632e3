"""What a drill makes of manifests before it starts anything."""

import pytest

from releve.drill.clusters.capacity import nodes_for
from releve.drill.clusters.own_cluster import OwnCluster
from releve.drill.clusters.staging import absent_configuration, staged
from releve.failure import Failure
from releve.release.objects import Entry, Release
from releve.release.prerequisites import missing_namespaces, missing_node_labels
from tests.support.drill import deployment, release, service
from tests.support.manifests import manifest, within


def stage(*objects):
    entries, cluster = release(*objects), OwnCluster({})
    first, second = staged(entries, entries, cluster)
    assert first is second
    return {str(entry): entry.object for entry in first}, cluster


def test_an_invalid_manifest_is_refused_with_its_place():
    with pytest.raises(Failure, match=r"web.yaml:\d+: Deployment web is refused: .*spec.replicas"):
        release(service(), deployment(spec={"replicas": -1}))


def test_what_pods_name_and_only_a_cluster_has_is_supplied():
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    pod = {"serviceAccountName": "web", "priorityClassName": "high", "volumes": volumes}
    sent, cluster = stage(deployment(pod=pod), service())
    supplied = ["ServiceAccount web", "PriorityClass high", "PersistentVolumeClaim data"]
    assert [note.partition(" is ")[0] for note in cluster.supplied] == supplied
    assert list(sent) == ["Deployment web", "Service web", *supplied, "ServiceAccount default"]


def test_the_manifests_own_priority_class_is_sent():
    high = manifest("PriorityClass", "high", value=1000)
    sent, cluster = stage(high, deployment(pod={"priorityClassName": "high"}), service())
    assert (sent["PriorityClass high"], cluster.supplied) == (high, [])


def test_a_test_hook_is_not_run():
    test = manifest("Pod", "web-test", spec={"containers": [{"name": "wget", "image": "busybox"}]})
    test["metadata"]["annotations"] = {"helm.sh/hook": "test"}
    sent, cluster = stage(deployment(), service(), test)
    assert "Pod web-test" not in sent and cluster.untried == [
        "Pod web-test: a test or delete hook, which is never run."
    ]


@pytest.mark.parametrize(("written", "sent_with"), [(None, 4), (2, 2)])
def test_a_deployment_that_leaves_its_size_to_an_autoscaler_gets_the_least(written, sent_with):
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    rule = {"scaleTargetRef": target, "minReplicas": 4, "maxReplicas": 9}
    autoscaler = manifest("HorizontalPodAutoscaler", spec=rule)
    sent, _ = stage(deployment(spec={"replicas": written}), service(), autoscaler)
    assert sent["Deployment web"]["spec"]["replicas"] == sent_with


@pytest.mark.parametrize(
    ("container", "nodes"),
    [
        ({"resources": {"requests": {"cpu": "1m"}, "limits": {"cpu": "1000"}}}, 1),
        ({"resources": {"requests": {"cpu": "1000"}}}, 3),
        ({"resources": {"limits": {"cpu": "1000"}}}, 3),
        ({"ports": [{"containerPort": 8080, "hostPort": 80}]}, 3),
    ],
)
def test_pods_that_cannot_share_a_node_get_one_each_at_the_peak(container, nodes):
    assert nodes_for(release(deployment(**container))) == nodes


def test_a_request_that_no_node_could_meet_is_dropped_and_the_limit_kept():
    limits = {"cpu": "1000", "memory": "64Mi"}
    sent, cluster = stage(deployment(resources={"limits": limits}), service())
    [container] = sent["Deployment web"]["spec"]["template"]["spec"]["containers"]
    assert container["resources"] == {"limits": limits, "requests": {"cpu": "0"}} and "more cpu" in cluster.supplied[0]


def test_configuration_is_absent_unless_it_is_there_by_the_time_its_pods_start():
    def needing(*names):
        return deployment(envFrom=[{"configMapRef": {"name": name}} for name in names])

    old = release(needing("kept", "late", "kube-root-ca.crt"), manifest("ConfigMap", "kept"))
    new = release(needing("kept", "late", "nowhere"), manifest("ConfigMap", "late"))
    assert absent_configuration(old, new) == ["ConfigMap late", "ConfigMap nowhere"]


def test_only_namespaces_that_are_named_and_not_defined_are_supplied():
    objects = [*(within(name, service()) for name in ("a", "b", "b", "default")), manifest("Namespace", "a")]
    namespaces, notes = missing_namespaces(Release(map(Entry, objects)))
    namespaces = [each.object for each in namespaces]
    assert namespaces == [manifest("Namespace", "b")] and len(notes) == 1


def test_nodes_suit_every_workload_and_take_turns_where_workloads_disagree():
    zones = {"matchExpressions": [{"key": "zone", "operator": "In", "values": ["x", "y"]}]}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [zones]}}
    pods = [{"nodeSelector": {"pool": "a"}}, {"nodeSelector": {"pool": "b"}}, {"affinity": {"nodeAffinity": required}}]
    nodes = [{"metadata": {"name": "one", "labels": {"zone": "y"}}}, {"metadata": {"name": "two"}}]
    labels, [note] = missing_node_labels([deployment(pod=pod) for pod in pods], nodes)
    assert labels == {"one": {"pool": "a"}, "two": {"pool": "b", "zone": "y"}} and "pool=a" in note
    assert missing_node_labels([deployment()], nodes) == ({}, [])
