import json
from base64 import b64decode, b64encode

import pytest

from releve.drill.clusters.confinement import Confinement
from releve.drill.clusters.fence import DrilledPods
from releve.failure import Failure
from releve.model.pod_security import violations
from releve.model.selectors import Selector
from releve.model.workloads import pod_template
from tests.support.drill import deployment, release, service
from tests.support.manifests import manifest, within


def confine(entries, namespace, url):
    confinement = Confinement(DrilledPods(namespace, {}), url)
    return list(confinement.of(entries)), confinement.notes


def test_nothing_that_reaches_outside_the_namespace_goes_to_a_real_cluster():
    volumes = [{"name": "a", "hostPath": {"path": "/"}}, {"name": "b", "persistentVolumeClaim": {"claimName": "c"}}]
    pod = {"volumes": volumes, "priorityClassName": "urgent", "hostPID": True}
    exposed = {"type": "LoadBalancer", "externalIPs": ["192.0.2.1"], "ports": [{"port": 80, "nodePort": 30080}]}
    entries = release(
        within("shop", deployment(pod=pod, ports=[{"containerPort": 8080, "hostPort": 80}])),
        within("shop", service(**exposed)),
        manifest("Namespace", "shop"),
        manifest("ClusterRole"),
        manifest("Ingress", spec={"rules": [{"host": "shop.test"}]}),
        manifest("Database", apiVersion="example.io/v1"),
    )
    kept, notes = confine(entries, "scratch", None)
    assert [f"{entry} {entry.key.namespace}" for entry in kept] == ["Deployment web scratch", "Service web scratch"]
    sent = json.dumps([entry.object for entry in kept])
    assert not [word for word in ("host", "Claim", "urgent", "LoadBalancer", "nodePort", "external") if word in sent]
    assert [note.split()[0] for note in notes] == ["Deployment", "ClusterRole", "Ingress", "Database"]


@pytest.mark.parametrize(
    ("spec", "is_kept"),
    [
        ({"rules": [{"host": "shop.test"}]}, True),
        ({"rules": [{"host": "shop.test"}, {"host": "www.shop.test"}]}, False),
        (
            {"rules": [{"host": "shop.test"}], "defaultBackend": {"service": {"name": "web", "port": {"number": 80}}}},
            False,
        ),
        ({"rules": [{}]}, False),
    ],
)
def test_a_url_lets_in_an_ingress_for_its_host_and_no_other(spec, is_kept):
    kept, _ = confine(release(manifest("Ingress", spec=spec)), "scratch", "http://shop.test")
    assert bool(kept) == is_kept


def test_a_url_keeps_a_services_type_but_no_other_address_or_name():
    exposed = service(type="LoadBalancer", loadBalancerIP="192.0.2.1", externalIPs=["192.0.2.2"])
    exposed["metadata"]["annotations"] = {"external-dns.alpha.kubernetes.io/hostname": "shop.test", "team": "shop"}
    [kept], _ = confine(release(exposed), "scratch", "http://192.0.2.2")
    assert kept.object["spec"] == service(type="LoadBalancer", externalIPs=["192.0.2.2"])["spec"]
    assert kept.object["metadata"]["annotations"] == {"team": "shop"}


def test_namesakes_from_two_namespaces_are_not_merged():
    with pytest.raises(Failure, match="Service web is in several namespaces"):
        confine(release(within("a", service()), within("b", service())), "scratch", None)


NODE_REACHING = {
    "hostPID": True,
    "securityContext": {
        "runAsUser": 1000,
        "seLinuxOptions": {"type": "spc_t"},
        "seccompProfile": {"type": "Unconfined"},
        "sysctls": [{"name": "kernel.msgmax", "value": "1"}, {"name": "net.ipv4.tcp_syncookies", "value": "1"}],
    },
    "volumes": [
        {"name": "node", "hostPath": {"path": "/"}},
        {"name": "disk", "iscsi": {"targetPortal": "192.0.2.1", "iqn": "iqn.2001-04.test:x", "lun": 0}},
        {"name": "settings", "configMap": {"name": "settings"}},
    ],
    "initContainers": [{"name": "first", "image": "app", "securityContext": {"privileged": True}}],
    "containers": [
        {
            "name": "app",
            "image": "app",
            "securityContext": {
                "privileged": True,
                "capabilities": {"add": ["SYS_ADMIN", "ALL", "NET_BIND_SERVICE"]},
                "appArmorProfile": {"type": "Unconfined"},
            },
            "volumeMounts": [{"name": "node", "mountPath": "/node", "mountPropagation": "Bidirectional"}],
            "lifecycle": {"preStop": {"httpGet": {"host": "192.0.2.1", "port": 80}}},
        }
    ],
}


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "Job", "Pod"])
def test_every_kind_of_pod_is_brought_to_the_baseline_standard_and_keeps_the_rest(kind):
    metadata = {"labels": {"app": "a"}, "annotations": {"k8s.v1.cni.cncf.io/networks": "lan", "team": "shop"}}
    template = {"metadata": metadata, "spec": NODE_REACHING}
    once = {"metadata": metadata, "spec": NODE_REACHING | {"restartPolicy": "Never"}}
    workload = {
        "Pod": manifest("Pod", spec=NODE_REACHING) | {"metadata": metadata | {"name": "thing"}},
        "Job": manifest("Job", spec={"template": once}),
    }.get(kind) or manifest(kind, spec={"selector": {"matchLabels": {"app": "a"}}, "template": template})
    [kept], [note] = confine(release(workload), "scratch", None)
    pod = pod_template(kept.stored)
    assert violations("baseline", pod["metadata"], pod["spec"]) == []
    assert pod["metadata"]["annotations"] == {"team": "shop"}
    sent = json.dumps(pod["spec"])
    assert all(word in sent for word in ("runAsUser", "tcp_syncookies", "NET_BIND_SERVICE", "configMap"))
    assert "iscsi" not in sent and "Bidirectional" not in sent
    assert all(word in note for word in ("privileged", "capability SYS_ADMIN", "sysctl kernel.msgmax", "volume disk"))


@pytest.mark.parametrize(
    ("source", "is_mounted"),
    [
        ({"path": "/srv/data"}, True),
        ({"path": "/srv/data", "type": "DirectoryOrCreate"}, True),
        ({"path": "/srv/licence", "type": "File"}, False),
        ({"path": "/etc/localtime"}, False),
        ({"path": "/var/run/docker.sock"}, False),
    ],
)
def test_an_empty_folder_stands_for_a_hosts_folder_but_not_for_its_file(source, is_mounted):
    mounts = [{"name": "host", "mountPath": source["path"]}]
    web = deployment(pod={"volumes": [{"name": "host", "hostPath": source}]}, volumeMounts=mounts)
    [kept], [note] = confine(release(web), "scratch", None)
    pod = pod_template(kept.object)["spec"]
    assert pod["volumes"] == [{"name": "host", "emptyDir": {}}] and source["path"] in note
    assert pod["containers"][0]["volumeMounts"] == mounts * is_mounted


@pytest.mark.parametrize(
    ("written", "is_moved"),
    [
        ("api.shop", True),
        ("postgres://me:pw@api.shop/orders", True),
        ("upstream api-0.api.shop.svc.cluster.local;", True),
        ("--peer=api.shop:80", True),
        ("http://billing.shop.svc", False),  # not the release's
        ("http://api.shop.example.com", False),
        ("http://old-api.shop.svc", False),
        ("log.api.shop = debug\napi.shop = on", False),
    ],
)
def test_a_services_name_follows_it_to_the_drills_namespace(written, is_moved):
    objects = [
        deployment(env={"API": written}, args=[written]),
        manifest("ConfigMap", data={"a": written}),
        manifest("Secret", data={"a": b64encode(written.encode()).decode()}, stringData={"b": written}),
        service("api"),
    ]
    (web, settings, secret, _), _ = confine(release(*(within("shop", each) for each in objects)), "scratch", None)
    [container] = pod_template(web.object)["spec"]["containers"]
    hidden = [b64decode(each).decode() for each in secret.stored["data"].values()]
    found = [container["env"][0]["value"], *container["args"], settings.object["data"]["a"], *hidden]
    assert found == [written.replace(".shop", ".scratch") if is_moved else written] * 5


def test_a_role_keeps_only_the_rights_that_cannot_undo_the_fence():
    rules = [
        {"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]},
        {"apiGroups": [""], "resources": ["pods", "pods/exec"], "verbs": ["create", "escalate"]},
    ]
    [role], [note] = confine(release(manifest("Role", rules=rules)), "scratch", None)
    writing = [rule for rule in role.object["rules"] if set(rule["verbs"]) - {"get", "list", "watch"}]
    assert {name for rule in writing for name in rule["resources"]} == {"configmaps", "secrets", "events", "leases"}
    assert {"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]} in role.object["rules"]
    assert "write access to pods/exec" in note


@pytest.mark.parametrize(
    ("kind", "role", "is_kept"), [("Role", "own", True), ("ClusterRole", "view", True), ("ClusterRole", "edit", False)]
)
def test_a_binding_gives_only_safe_roles_and_only_to_the_releases_accounts(kind, role, is_kept):
    subjects = [
        {"kind": "ServiceAccount", "name": "web", "namespace": "default"},
        {"kind": "ServiceAccount", "name": "ci", "namespace": "tools"},
        {"kind": "Group", "name": "system:authenticated"},
    ]
    reference = {"apiGroup": "rbac.authorization.k8s.io", "kind": kind, "name": role}
    kept, _ = confine(release(manifest("RoleBinding", roleRef=reference, subjects=subjects)), "scratch", None)
    own = [{"kind": "ServiceAccount", "name": "web", "namespace": "scratch"}]
    assert [each.object["subjects"] for each in kept] == [own] * is_kept


def test_in_a_shared_namespace_nothing_acts_on_the_rest_of_it_and_pods_get_no_token():
    token = {"name": "token", "projected": {"sources": [{"serviceAccountToken": {"path": "token"}}]}}
    entries = release(
        deployment(pod={"volumes": [token]}),
        manifest("ResourceQuota", spec={"hard": {"pods": "1"}}),
        manifest("Role"),
        manifest("NetworkPolicy", spec={"podSelector": {}}),
    )
    web, policy = Confinement(DrilledPods("team", {"drill": "1"}), None).of(entries)
    pod = pod_template(web.stored)
    assert pod["spec"]["automountServiceAccountToken"] is False
    assert "serviceAccountToken" not in str(pod["spec"]["volumes"])
    selector = Selector.of(policy.stored["spec"]["podSelector"])
    assert selector.matches(pod["metadata"]["labels"]) and not selector.matches({"app": "web"})
