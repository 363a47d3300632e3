"""A drill never reaches the team's data, and its claims wait for no provisioner."""

from releve.drill.clusters.own_cluster import OwnCluster
from releve.model.workloads import pod_spec
from releve.release.objects import Entry, Release
from tests.controllers.test_volumes import claim, storage_class, volume
from tests.support.drill import deployment, release
from tests.support.manifests import manifest


def test_claims_get_empty_volumes_of_the_default_class():
    named = claim(storageClassName="gp3", volumeName="disk")
    spec = {"template": {"spec": {"containers": [{"name": "db", "image": "db:1"}]}}, "volumeClaimTemplates": [named]}
    database = {"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "db"}, "spec": spec}
    cluster = OwnCluster({})

    sent, stateful = cluster.fit(Release(map(Entry, [volume(), storage_class("gp3"), named, database])))

    assert [sent.object] == stateful.object["spec"]["volumeClaimTemplates"] == [claim()]
    assert [note.partition(":")[0] for note in cluster.untried] == ["PersistentVolume disk", "StorageClass gp3"]


def test_no_pod_reaches_the_machine_that_drills_it():
    volumes = [
        {"name": "home", "hostPath": {"path": "/home"}},
        {"name": "data", "persistentVolumeClaim": {"claimName": "c"}},
    ]
    web = deployment(pod={"volumes": volumes}, securityContext={"privileged": True})
    template = {"spec": web["spec"]["template"]["spec"] | {"restartPolicy": "Never"}}
    nightly = manifest("CronJob", spec={"schedule": "* * * * *", "jobTemplate": {"spec": {"template": template}}})
    cluster = OwnCluster({})

    for pod in (pod_spec(each.object) for each in cluster.fit(release(web, nightly))):
        assert pod["volumes"] == [{"name": "home", "emptyDir": {}}, volumes[1]]
        assert pod["containers"][0]["securityContext"] == {}
    assert ["without privileged, the host path /home" in note for note in cluster.untried] == [True, True]
