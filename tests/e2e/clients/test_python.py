"""The official Python client, whose models refuse an answer that lacks a required field, and kr8s."""

import json
from urllib.request import urlopen

import kr8s
import pytest
from kr8s.objects import ConfigMap, Pod, Service
from kubernetes import client, config, dynamic, stream, watch

from tests.support import needs
from tests.support.control_plane import deployment
from tests.support.manifests import manifest

pytestmark = needs.kubectl


@pytest.fixture
def official(running_app):
    with config.new_client_from_config(str(running_app.cluster.kubeconfig)) as api:
        yield api


@pytest.fixture
def kr8s_api(running_app, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))  # it leaves a copy of the authority there
    return kr8s.api(kubeconfig=str(running_app.cluster.kubeconfig), namespace=running_app.namespace)


def test_the_official_client_reads_everything_that_the_cluster_writes(official, running_app):
    core, apps, namespace = client.CoreV1Api(official), client.AppsV1Api(official), running_app.namespace
    listings = [
        core.list_namespaced_pod,
        core.list_namespaced_service,
        core.list_namespaced_endpoints,
        core.list_namespaced_event,
        apps.list_namespaced_deployment,
        apps.list_namespaced_replica_set,
        client.DiscoveryV1Api(official).list_namespaced_endpoint_slice,
    ]
    assert all(listing(namespace).items for listing in listings)
    assert core.list_node().items[0].status.node_info.kubelet_version.startswith("v1.34")
    assert client.VersionApi(official).get_code().minor == "34"
    assert client.CoreApi(official).get_api_versions().versions == ["v1"]


def test_the_official_client_writes_and_watches(official, running_app):
    apps, namespace = client.AppsV1Api(official), running_app.namespace
    version = apps.create_namespaced_deployment(namespace, deployment("idle", replicas=0)).metadata.resource_version
    apps.patch_namespaced_deployment("idle", namespace, {"spec": {"minReadySeconds": 1}})
    apps.patch_namespaced_deployment("idle", namespace, [{"op": "add", "path": "/spec/minReadySeconds", "value": 2}])
    apps.delete_namespaced_deployment("idle", namespace)

    seen, options = set(), {"field_selector": "metadata.name=idle", "resource_version": version, "timeout_seconds": 60}
    for event in watch.Watch().stream(apps.list_namespaced_deployment, namespace, **options):
        seen.add((event["type"], event["object"].spec.min_ready_seconds))
        if event["type"] == "DELETED":
            break
    assert seen >= {("MODIFIED", 1), ("MODIFIED", 2), ("DELETED", 2)}


def test_the_dynamic_client_discovers_a_kind_and_applies_it(official, running_app, tmp_path):
    discovering = dynamic.DynamicClient(official, cache_file=str(tmp_path / "discovery"))
    config_maps = discovering.resources.get(api_version="v1", kind="ConfigMap")
    settings = manifest("ConfigMap", "dynamic", data={"colour": "blue"})
    applied = config_maps.server_side_apply(settings, namespace=running_app.namespace, field_manager="test")
    assert applied.data.colour == "blue"


def test_the_official_client_runs_a_command_and_forwards_a_port(official, running_app, pod_name):
    core, pod = client.CoreV1Api(official), (pod_name, running_app.namespace)
    command = ["sh", "-c", "read word; echo got $word; echo oops >&2; exit 5"]
    wiring = {"stdin": True, "stdout": True, "stderr": True, "_preload_content": False}
    shell = stream.stream(core.connect_get_namespaced_pod_exec, *pod, command=command, **wiring)
    shell.write_stdin("hello\n")
    shell.run_forever(timeout=60)
    assert (shell.read_stdout(), shell.read_stderr(), shell.returncode) == ("got hello\n", "oops\n", 5)

    connection = stream.portforward(core.connect_get_namespaced_pod_portforward, *pod, ports="8080").socket(8080)
    connection.sendall(b"GET / HTTP/1.0\r\n\r\n")
    assert pod_name.encode() in b"".join(iter(lambda: connection.recv(4096), b""))
    connection.close()


def test_kr8s_writes_and_reads(kr8s_api):
    settings = ConfigMap(manifest("ConfigMap", "kr8s", data={"colour": "blue"}), api=kr8s_api)
    settings.create()
    settings.label({"set": "a"})
    assert [each.data.colour for each in kr8s.get("cm", label_selector="set=a", api=kr8s_api)] == ["blue"]
    settings.delete()
    assert not settings.exists()


def test_kr8s_looks_inside_a_pod(kr8s_api, pod_name):
    pod = Pod.get(pod_name, api=kr8s_api)
    assert pod.exec(["hostname"]).stdout.decode().strip() == pod_name
    assert pod.exec(["false"], check=False).returncode == 1
    with pod.portforward(8080, local_port="auto") as port:
        for _ in range(2):
            with urlopen(f"http://127.0.0.1:{port}/", timeout=60) as response:
                assert json.load(response)["pod"] == pod_name
    assert Service.get("web", api=kr8s_api).proxy_http_get("/", port=80).json()["pod"] == pod_name
