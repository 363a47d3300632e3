import json
import shutil
from pathlib import Path

import pytest

from releve.client.kubeconfig import load_target
from releve.release.objects import release_of
from releve.release.removals import removed
from releve.release.sources.request import Request
from releve.release.sources.sides import Previous, read_sides
from tests.support import needs
from tests.support.cluster import run
from tests.support.manifests import manifest


@pytest.fixture
def live(process_cluster, k_processes):
    return f"--from live --kubeconfig {process_cluster.kubeconfig} -n {k_processes.namespace}"


def test_what_the_cluster_fills_in_is_no_change_but_drift_is(project, k_processes, live):
    project.edit("overlay/base/app.yaml", "replicas: 2", "replicas: 0")
    k_processes("apply -f overlay/base/app.yaml")
    k_processes("rollout restart deployment/web")
    assert project.changes(f"-f overlay/base/app.yaml {live}") == {"web": []}
    assert project.findings(f"overlay/base/app.yaml {live}") == project.findings("overlay/base/app.yaml")
    k_processes("set image deployment/web app=myapp:v2")
    (change,) = project.changes(f"-f overlay/base/app.yaml {live}")["web"]
    assert "image" in change


def test_a_release_that_does_not_run_yet_is_new(project, live):
    done = project.releve(f"plan -o json -f overlay/base/app.yaml {live}")
    assert "is new" in json.loads(done.stdout)["deployments"][0]["reason"] and "None of the release" in done.stderr


def test_a_renamed_workload_and_its_config_map_are_found_through_the_service(project, k_processes, process_cluster):
    project.edit("overlay/base/app.yaml", "replicas: 2", "replicas: 0")
    k_processes("apply -f overlay/base/app.yaml")
    project.write("new.yaml", "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 80}]}}")
    cluster = load_target(str(process_cluster.kubeconfig), None, k_processes.namespace)
    _, old = read_sides(Request(["new.yaml"]), Previous(["live"], cluster=cluster))
    assert [each.file for each in old.manifests] == [
        "live:services/web",
        "live:deployments.apps/web",
        "live:configmaps/code",
    ]


@needs.programs("helm")
def test_a_helm_release_comes_with_its_hooks_and_with_what_helm_will_delete(project, k_processes, process_cluster):
    shutil.rmtree("chart/crds")
    entrance = manifest("Ingress", spec={"defaultBackend": {"service": {"name": "shop", "port": {"number": 80}}}})
    project.write("chart/templates/ingress.yaml", json.dumps(entrance))
    run(["helm", "install", "shop", "chart", "--set=replicas=0", "-n", k_processes.namespace], env=k_processes.env)
    cluster = load_target(str(process_cluster.kubeconfig), None, k_processes.namespace)
    Path("chart/templates/ingress.yaml").unlink()
    new, old = read_sides(Request(["chart"], namespace=k_processes.namespace), Previous(["live"], cluster=cluster))
    assert [each.object["kind"] for each in old.manifests] == ["Service", "Deployment", "Ingress", "ConfigMap"]
    sides = (release_of(each.manifests, k_processes.namespace) for each in (old, new))
    assert list(map(str, removed(*sides))) == ["Ingress thing"]
