"""The fields that only containers honour, observed from inside one on a real cluster."""

import json

from releve.host.keeper.resolvers import search_domains
from tests.support.cluster import eventually
from tests.support.manifests import claim, manifest
from tests.support.node import pod

CLAIM = claim(size="1Mi")


def idle(name="app", main=None, **spec):
    sleeper = {"image": "busybox:1.35", "command": ["sleep", "600"]}
    return pod(name, sleeper | (main or {}), terminationGracePeriodSeconds=1, **spec)


def mounting(sources, **mounts):
    """Each volume is mounted at /NAME, unless `mounts` says more."""
    main = {"volumeMounts": [{"name": name, "mountPath": f"/{name}"} | mounts.get(name, {}) for name in sources]}
    return main, [{"name": name, **source} for name, source in sources.items()]


def waiting(k, pod="app"):
    return k.container_status(pod)["state"].get("waiting", {})


def test_files_from_objects_change_in_place_but_not_through_a_sub_path(k):
    labels = {"items": [{"path": "labels", "fieldRef": {"fieldPath": "metadata.labels"}}]}
    main, volumes = mounting(
        {
            "settings": {"configMap": {"name": "settings"}},
            "login": {"secret": {"secretName": "login", "defaultMode": 0o400}},
            "about": {"downwardAPI": labels},
            "both": {"projected": {"sources": [{"configMap": {"name": "settings"}}, {"secret": {"name": "login"}}]}},
            "one": {"configMap": {"name": "settings"}},
        },
        one={"subPathExpr": "$(FILE)"},
    )
    secret, settings = manifest("Secret", "login", stringData={"word": "hello "}), manifest("ConfigMap", "settings")
    main["env"] = [{"name": "FILE", "value": "colour"}]
    k.start(secret, settings | {"data": {"colour": "blue "}}, idle(main=main, volumes=volumes))
    assert k.sh("app", "cat /both/* /about/labels; stat -Lc %a /login/word").stdout == 'blue hello app="web"400\n'
    assert "Read-only" in k.sh("app", "touch /settings/new", check=False).stderr

    k.apply(settings | {"data": {"colour": "red "}})
    eventually(lambda: k.sh("app", "cat /settings/colour /both/colour /one").stdout == "red red blue ")


def test_the_largest_config_map_is_mounted_whole(k):
    main, volumes = mounting({"settings": {"configMap": {"name": "settings"}}})
    k("create -f -", stdin=json.dumps(manifest("ConfigMap", "settings") | {"data": {"large": "x" * 1_000_000}}))
    k.start(idle(main=main, volumes=volumes))
    assert k.sh("app", "wc -c < /settings/large").stdout == "1000000\n"


def test_a_claim_outlives_its_pod_and_an_empty_dir_does_not(k, tmp_path):
    main, volumes = mounting(
        {
            "data": {"persistentVolumeClaim": {"claimName": "data"}},
            "scratch": {"emptyDir": {"medium": "Memory", "sizeLimit": "1Mi"}},
            "host": {"hostPath": {"path": str(tmp_path)}},
        },
        host={"readOnly": True},
    )
    (tmp_path / "hello").touch()
    k.start(CLAIM, idle(main=main, volumes=volumes))
    errors = k.sh("app", "touch /data/kept /host/new; head -c 2000000 /dev/zero >/scratch/big", check=False).stderr
    assert "Read-only" in errors and ("No space" in errors or "I/O error" in errors)
    k.start(idle("next", main, volumes=volumes))
    k("delete pod app --wait=false")
    assert k.sh("next", "echo /data/* /scratch/* /host/*").stdout == "/data/kept /scratch/* /host/hello\n"


def test_the_security_context(k):
    main, volumes = mounting({"scratch": {"emptyDir": {}}})
    main["securityContext"] = {
        "readOnlyRootFilesystem": True,
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"], "add": ["NET_BIND_SERVICE"]},
    }
    of_pod = {
        "runAsNonRoot": True,
        "runAsUser": 1001,
        "runAsGroup": 2001,
        "fsGroup": 3001,
        "supplementalGroups": [4001],
        "seccompProfile": {"type": "RuntimeDefault"},
        "sysctls": [{"name": "net.ipv4.tcp_keepalive_time", "value": "123"}],
    }
    k.apply(idle("root", securityContext={"runAsNonRoot": True}))
    k.start(idle(main=main, volumes=volumes, securityContext=of_pod))
    script = """id -u; id -G; touch /scratch/file; stat -c %g /scratch/file; cat /proc/sys/net/ipv4/tcp_keepalive_time
        awk '/^(CapBnd|NoNewPrivs|Seccomp):/ {print $2}' /proc/1/status; touch /tmp/file"""
    done = k.sh("app", script, check=False)
    assert done.stdout.splitlines() == ["1001", "2001 3001 4001", "3001", "123", "0000000000000400", "1", "2"]
    assert "Read-only file system" in done.stderr
    eventually(lambda: "image will run as root" in waiting(k, "root").get("message", ""))


def test_names_and_the_resolver(k):
    headless = manifest("Service", "crew", spec={"clusterIP": "None", "selector": {"app": "web"}})
    aliases, config = [{"ip": "10.0.0.9", "hostnames": ["friend"]}], {"searches": ["example.test"]}
    k.start(headless, idle(hostname="one", subdomain="crew", hostAliases=aliases, dnsConfig=config))
    name, ip = f"one.crew.{k.namespace}.svc.cluster.local", k.get("pod app")["status"]["podIP"]
    seen = k.sh("app", "hostname; cat /etc/hosts /etc/resolv.conf").stdout
    assert seen.startswith("one\n") and "10.0.0.9\tfriend" in seen and f"{ip}\t{name}\tone" in seen
    own = f"{k.namespace}.svc.cluster.local svc.cluster.local cluster.local"
    assert " ".join(["search", own, *search_domains(), "example.test"]) in seen
    eventually(lambda: ip in k.sh("app", f"nslookup {name}", check=False).stdout)


def test_a_memory_limit_kills_and_a_cpu_limit_slows(k):
    def once(name, script, **limits):
        main = {"command": ["sh", "-c", script], "resources": {"limits": limits}}
        return idle(name, main, restartPolicy="Never")

    spin = """read began _ </proc/uptime; timeout 2 sh -c 'while :; do :; done'; read ended _ </proc/uptime
        echo $began $ended `cut -d' ' -f16,17 /proc/1/stat` >/dev/termination-log"""
    k.apply(once("greedy", "exec tail /dev/zero", memory="32Mi"), once("busy", spin, cpu="50m"))
    greedy, busy = (
        eventually(lambda name=name: k.container_status(name)["state"].get("terminated")) for name in ("greedy", "busy")
    )
    assert (greedy["reason"], greedy["exitCode"]) == ("OOMKilled", 137)
    began, ended, *ticks = map(float, busy["message"].split())
    assert 0 < sum(ticks) / (ended - began) <= 12.5, "per cent of a core, where it asked for all of one"


def test_pull_policies_and_a_changed_image(k):
    k.apply(
        idle("absent", {"image": "busybox:absent", "imagePullPolicy": "Never"}), idle(main={"image": "busybox:nope"})
    )
    eventually(lambda: waiting(k, "absent").get("reason") == "ErrImageNeverPull")
    eventually(lambda: waiting(k).get("reason") in ("ErrImagePull", "ImagePullBackOff"))
    k("set image pod/app app=busybox:1.36")
    mended = {"image": "docker.io/library/busybox:1.36", "ready": True}
    eventually(lambda: k.container_status().items() >= mended.items())
