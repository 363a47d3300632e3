from asyncio import sleep
from dataclasses import replace

import pytest

from releve.model.kinds import CLAIM, CONFIG_MAP, POD, SERVICE, VOLUME
from releve.node.runtime import File, HostPath, Limits, Mount, Provisioned, Scratch, Security
from releve.node.specs.environment import expand
from releve.sim.runtime import MACHINE
from tests.support.manifests import claim, manifest
from tests.support.node import on_virtual_clock, pod, service

SETTINGS = manifest("ConfigMap", "settings", data={"COLOUR": "blue", "SIZE": "small"}, binaryData={"blob": "AP8="})
LOGIN = manifest("Secret", "login", stringData={"word": "hello"})
DATA = claim()


def mounting(source, main=None, **mount):
    mounts = {"volumeMounts": [{"name": "v", "mountPath": "/v", **mount}]}
    return pod(main=mounts | (main or {}), volumes=[{"name": "v", **source}])


def value_from(name, **source):
    return {"name": name, "valueFrom": source}


@pytest.mark.parametrize(
    ("text", "expanded"),
    [("$(A)$(A)", "11"), ("$$(A)", "$(A)"), ("$$$(A)", "$1"), ("$(B)", "$(B)"), ("$A $(A", "$A $(A"), ("$()", "$()")],
)
def test_variable_references(text, expanded):
    assert expand(text, {"A": "1"}) == expanded


@on_virtual_clock()
async def test_variables_come_from_every_source_and_the_later_wins(b):
    main = {
        "command": ["run", "$(PHRASE)"],
        "resources": {"limits": {"memory": "64Mi"}, "requests": {"cpu": "250m"}},
        "envFrom": [{"configMapRef": {"name": "settings"}}, {"prefix": "L_", "secretRef": {"name": "login"}}],
        "env": [
            {"name": "SIZE", "value": "large"},
            {"name": "PHRASE", "value": "$(L_word) $(COLOUR) $(LATER)"},
            {"name": "LATER"},
            value_from("MAYBE", secretKeyRef={"name": "absent", "key": "k", "optional": True}),
            value_from("APP", fieldRef={"fieldPath": "metadata.labels['app']"}),
            value_from("IP", fieldRef={"fieldPath": "status.podIP"}),
            value_from("MIB", resourceFieldRef={"resource": "limits.memory", "divisor": "1Mi"}),
            value_from("CORES", resourceFieldRef={"resource": "requests.cpu"}),
            value_from("ALL_CORES", resourceFieldRef={"resource": "limits.cpu"}),
        ],
    }
    await b.start(SETTINGS, LOGIN, pod(main=main))
    spec = b.container().spec
    assert spec.env == {
        "COLOUR": "blue",
        "SIZE": "large",
        "L_word": "hello",
        "PHRASE": "hello blue $(LATER)",
        "LATER": "",
        "APP": "web",
        "IP": b.pod()["status"]["podIP"],
        "MIB": "64",
        "CORES": "1",
        "ALL_CORES": "1000",
    }
    assert spec.command == ("run", "hello blue $(LATER)")
    assert spec.limits == Limits(cpu_request=250, memory_limit=64 << 20, oom_score_adjust=999)


@on_virtual_clock()
async def test_service_links(b):
    await b.start(service("my-db", {"name": "sql"}), pod(), pod("unlinked", enableServiceLinks=False))
    ip = b.get(SERVICE, "my-db")["spec"]["clusterIP"]
    expected = {"MY_DB_SERVICE_HOST": ip, "MY_DB_SERVICE_PORT_SQL": "80", "MY_DB_PORT_80_TCP": f"tcp://{ip}:80"}
    assert b.container().spec.env.items() >= expected.items()
    assert b.container("unlinked").spec.env == {}


@pytest.mark.parametrize(("doublings", "copies", "why"), [(60, 0, "128 KiB"), (16, 200, "8 MiB")])
@on_virtual_clock()
async def test_variables_that_expand_past_the_limit_hold_the_container(b, doublings, copies, why):
    env = [{"name": "V0", "value": "x"}]
    env += [{"name": f"V{n + 1}", "value": f"$(V{n})$(V{n})"} for n in range(doublings)]
    env += [{"name": f"COPY{n}", "value": f"$(V{doublings})"} for n in range(copies)]
    await b.apply(pod(main={"env": env}))
    await sleep(1)
    assert b.waiting()["reason"] == "CreateContainerConfigError" and why in b.waiting()["message"]


@on_virtual_clock()
async def test_a_missing_object_or_key_holds_the_container_until_it_appears(b):
    await b.apply(pod(main={"env": [value_from("C", configMapKeyRef={"name": "settings", "key": "COLOUR"})]}))
    await sleep(1)
    assert b.waiting() == {"reason": "CreateContainerConfigError", "message": 'configmap "settings" not found'}
    await b.apply(manifest("ConfigMap", "settings"))
    await sleep(0.2)
    assert b.waiting()["message"] == "couldn't find key COLOUR in ConfigMap default/settings"
    await b.apply(SETTINGS)
    await b.until(b.ready, within=0.2)


@on_virtual_clock()
async def test_a_missing_volume_holds_the_pod_until_it_appears(b):
    await b.apply(mounting({"secret": {"secretName": "login", "defaultMode": 0o400}}))
    await sleep(1)
    assert (b.waiting(), b.runtime.pods) == ({"reason": "ContainerCreating"}, {})
    assert b.events("FailedMount") == ['MountVolume.SetUp failed for volume "v" : secret "login" not found']
    await b.apply(LOGIN)
    await b.until(b.ready, within=0.2)
    assert b.runtime.pods[b.uid()].volumes["v"].files == {"word": File(b"hello", 0o400)}
    assert b.container().spec.mounts == (Mount("v", "/v", read_only=True),)


@on_virtual_clock()
async def test_projected_files_follow_their_sources_and_outlast_them(b):
    sources = [
        {"configMap": {"name": "settings"}},
        {"secret": {"name": "login", "items": [{"key": "word", "path": "in/word", "mode": 0o400}]}},
        {"downwardAPI": {"items": [{"path": "labels", "fieldRef": {"fieldPath": "metadata.labels"}}]}},
    ]
    await b.start(SETTINGS, LOGIN, mounting({"projected": {"sources": sources}}))

    def files():
        return {path: each.content for path, each in b.runtime.pods[b.uid()].volumes["v"].files.items()}

    assert files() == {
        "COLOUR": b"blue",
        "SIZE": b"small",
        "blob": b"\0\xff",
        "in/word": b"hello",
        "labels": b'app="web"',
    }
    await b.apply(manifest("ConfigMap", "settings", data={"COLOUR": "red"}))
    await b.edit(POD, "app", lambda each: each["metadata"]["labels"].update(a="b"))
    await sleep(0.1)
    await b.api.delete(b.get(CONFIG_MAP, "settings"))
    await sleep(30)
    assert files() == {"COLOUR": b"red", "in/word": b"hello", "labels": b'a="b"\napp="web"'}
    assert (b.ready(), b.status()["restartCount"]) == (True, 0)


@on_virtual_clock()
async def test_a_volume_whose_source_has_gone_does_not_keep_a_new_secret_from_another(b):
    volumes = [{"name": "a", "configMap": {"name": "settings"}}, {"name": "b", "secret": {"secretName": "login"}}]
    mounts = [{"name": name, "mountPath": f"/{name}"} for name in "ab"]
    await b.start(SETTINGS, LOGIN, pod(main={"volumeMounts": mounts}, volumes=volumes))
    await b.api.delete(b.get(CONFIG_MAP, "settings"))
    await b.apply(manifest("Secret", "login", stringData={"word": "rotated"}))
    await sleep(1)
    assert b.runtime.pods[b.uid()].volumes["b"].files["word"].content == b"rotated"


@pytest.mark.parametrize(
    ("source", "volume"),
    [
        ({"emptyDir": {}}, Scratch()),
        ({"emptyDir": {"medium": "Memory", "sizeLimit": "1Mi"}}, Scratch(True, 1 << 20)),
        ({"hostPath": {"path": "/srv", "type": "Directory"}}, HostPath("/srv", "Directory")),
    ],
)
@on_virtual_clock()
async def test_plain_volumes(b, source, volume):
    await b.start(mounting(source))
    assert b.runtime.pods[b.uid()].volumes == {"v": volume}


@on_virtual_clock()
async def test_a_volume_of_a_kind_that_we_lack_holds_the_pod(b):
    await b.apply(mounting({"nfs": {"server": "files.example", "path": "/"}}))
    await sleep(1)
    assert not b.ready() and "Relève has no nfs volumes" in b.events("FailedMount")[0]


@on_virtual_clock()
async def test_a_claims_folder_goes_only_after_the_claim_and_its_pods(b):
    await b.start(DATA, mounting({"persistentVolumeClaim": {"claimName": "data"}}))
    claim = b.get(CLAIM, "data")
    assert b.runtime.pods[b.uid()].volumes == {"v": Provisioned(claim["metadata"]["uid"])}
    await b.restart_control()
    await b.api.delete(claim)
    await sleep(1)
    assert b.runtime.removed_volumes == []
    await b.delete()
    await sleep(3)
    assert set(b.runtime.removed_volumes) == {Provisioned(claim["metadata"]["uid"])}
    assert not b.api.list(VOLUME)


@pytest.mark.parametrize(("value", "sub_path"), [("one", "logs/one"), ("../..", None), ("", None)])
@on_virtual_clock()
async def test_a_sub_path_expression_stays_inside_its_volume(b, value, sub_path):
    await b.apply(mounting({"emptyDir": {}}, {"env": [{"name": "N", "value": value}]}, subPathExpr="logs/$(N)"))
    await sleep(1)
    if sub_path:
        assert b.container().spec.mounts == (Mount("v", "/v", sub_path),)
    else:
        assert b.waiting()["reason"] == "CreateContainerConfigError"


@on_virtual_clock()
async def test_names_and_the_resolver(b):
    config = {"searches": ["example.test"], "options": [{"name": "ndots", "value": "2"}, {"name": "edns0"}]}
    aliases = [{"ip": "10.0.0.1", "hostnames": ["a", "b"]}]
    await b.start(
        pod(hostname="one", subdomain="web", dnsConfig=config, hostAliases=aliases),
        pod("own", dnsPolicy="None", dnsConfig={"nameservers": ["10.0.0.53"]}),
    )
    spec = b.runtime.pods[b.uid()].spec
    assert (spec.hostname, spec.domain, spec.host_aliases) == (
        "one",
        "web.default.svc.cluster.local",
        ("10.0.0.1\ta\tb",),
    )
    assert spec.resolv_conf.splitlines() == [
        "search default.svc.cluster.local svc.cluster.local cluster.local example.test",
        "nameserver 10.96.0.10",
        "options ndots:2 edns0",
    ]
    assert b.runtime.pods[b.uid("own")].spec.resolv_conf == "nameserver 10.0.0.53\n"


@on_virtual_clock()
async def test_a_containers_security_context_is_laid_over_its_pods(b):
    own = {"runAsUser": 2, "allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
    of_pod = {"runAsUser": 1, "runAsGroup": 3, "fsGroup": 4, "seccompProfile": {"type": "RuntimeDefault"}}
    await b.start(pod(main={"securityContext": own}, securityContext=of_pod))
    expected = Security(2, 3, (4,), no_new_privileges=True, seccomp=True, drop_capabilities=("ALL",))
    assert b.container().spec.security == expected


@pytest.mark.parametrize(
    ("image_user", "context", "why"),
    [
        ("", {"runAsNonRoot": True}, "image will run as root"),
        ("0:5", {"runAsNonRoot": True}, "image will run as root"),
        ("app", {"runAsNonRoot": True}, "non-numeric user (app)"),
        ("1000", {"runAsNonRoot": True, "runAsUser": 0}, "runAsUser breaks non-root policy"),
        ("", {"seccompProfile": {"type": "Localhost", "localhostProfile": "p"}}, "cannot enforce seccompProfile"),
        ("", {"appArmorProfile": {"type": "RuntimeDefault"}}, "cannot enforce appArmorProfile"),
        ("", {"seLinuxOptions": {"level": "s0"}}, "cannot enforce seLinuxOptions"),
    ],
)
@on_virtual_clock()
async def test_a_security_setting_that_would_not_hold_stops_the_container(b, image_user, context, why):
    b.runtime.behave("app:1", user=image_user)
    await b.apply(pod(securityContext=context))
    await sleep(1)
    assert b.waiting()["reason"] == "CreateContainerConfigError" and why in b.waiting()["message"]
    assert b.times("started") == []


@on_virtual_clock(machine=replace(MACHINE, lacks={"users": "no subuid range", "memory": "no cgroup"}))
async def test_on_a_limited_machine_a_user_is_refused_and_a_limit_is_an_event(b):
    await b.apply(pod("other-user", securityContext={"runAsUser": 1000}))
    await b.start(pod(main={"resources": {"limits": {"memory": "1Gi", "cpu": "1"}}}))
    await sleep(1)
    assert b.waiting("other-user")["message"] == "cannot enforce runAsUser: no subuid range"
    assert b.events("NotEnforced") == [
        "limits.memory is not enforced: no cgroup",
        "the image's user 1000 is not enforced: no subuid range",
    ]


@on_virtual_clock(machine=replace(MACHINE, lacks={"isolation": "pods are host processes"}))
async def test_without_isolation_the_pod_runs_and_is_told_so(b):
    b.runtime.behave("app:1", user="")
    await b.start(pod(securityContext={"runAsNonRoot": True}))
    assert b.events("NotEnforced") == ["securityContext is not enforced: pods are host processes"]


@on_virtual_clock()
async def test_pods_that_mount_one_config_map_share_its_contents_in_memory(b):
    shared = {"main": {"volumeMounts": [{"name": "v", "mountPath": "/v"}]}}
    shared["volumes"] = [{"name": "v", "configMap": {"name": "large"}}]
    await b.start(manifest("ConfigMap", "large", data={"a": "x" * 1000}), pod("one", **shared), pod("two", **shared))
    one, two = (b.runtime.pods[b.uid(name)].volumes["v"].files["a"].content for name in ("one", "two"))
    assert one is two and one == b"x" * 1000
