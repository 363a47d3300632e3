"""The real kubectl, writing and reading objects."""

import json
import re

import pytest

from tests.support.control_plane import deployment, service
from tests.support.manifests import main_of, manifest


@pytest.fixture
def k(k_processes):
    return k_processes


def idle(image="myapp:v1", **options):
    return deployment(replicas=0, image=image, **options)


def container(k):
    return main_of(k.get("deployment web"))


def test_apply_reports_each_change_without_a_complaint_about_the_schema(k):
    outcomes = [k.apply(each) for each in (idle(), idle(), idle("myapp:v2", strategy={"type": "Recreate"}))]
    assert [(done.stdout.split()[1], done.stderr) for done in outcomes] == [
        ("created", ""),
        ("unchanged", ""),
        ("configured", ""),
    ]
    assert 'unknown field "spec.replica"' in k.apply(idle(replica=1), check=False).stderr


@pytest.mark.parametrize("subject", ["deployment/web", "deployments"])
def test_a_rollout_that_is_over_within_the_second_can_be_restarted_again(k, subject):
    k.apply(idle())
    for _ in range(3):
        k("rollout restart", subject)
    k.rolled_out()
    assert len(k.get("replicasets")) == 4


def test_a_kustomization_is_applied_and_what_left_it_is_pruned(k, tmp_path):
    def apply(colour):
        generator = {"name": "settings", "literals": [f"colour={colour}"], "options": {"labels": {"set": "a"}}}
        (tmp_path / "kustomization.yaml").write_text(json.dumps({"configMapGenerator": [generator]}))
        return [line.split()[1] for line in k("apply --prune -l set=a -k", tmp_path).stdout.splitlines()]

    assert (apply("blue"), apply("red")) == (["created"], ["created", "pruned"])


def test_diff_shows_a_change_and_server_side_apply_names_a_conflict(k):
    k("apply --server-side --field-manager=ana -f -", stdin=json.dumps(idle()))
    newer = json.dumps(idle("myapp:v2"))
    assert 'conflict with "ana"' in k("apply --server-side -f -", stdin=newer, check=False).stderr
    diff = k("diff --server-side --force-conflicts -f -", stdin=newer, check=False).stdout
    assert re.findall(r"^([-+]) .*image: (\S+)", diff, re.M) == [("-", "myapp:v1"), ("+", "myapp:v2")]
    assert container(k)["image"] == "myapp:v1"


def test_edit_set_and_replace_change_an_object(k):
    k.apply(idle())
    stale = k("get deployment web -o yaml").stdout
    k.env = k.env | {"KUBE_EDITOR": "sed -i s/myapp:v1/myapp:v2/"}
    k("edit deployment web")
    k("set env deployment/web COLOUR=red")
    assert container(k).items() >= {"image": "myapp:v2", "env": [{"name": "COLOUR", "value": "red"}]}.items()
    assert "(Conflict)" in k("replace -f -", stdin=stale, check=False).stderr


@pytest.mark.parametrize(
    "generator",
    [
        "deployment made --image=myapp:v1 --replicas=0 --port=8080",
        "service clusterip made --tcp=80:http",
        "secret generic made --from-literal=word=relève",
        "poddisruptionbudget made --selector=app=web --max-unavailable=50%",
        "cronjob made --image=myapp:v1 --schedule=@daily",
        "ingress made --rule=example.com/*=web:80",
        "quota made --hard=pods=2,cpu=1500m",
    ],
    ids=lambda generator: generator.split()[0],
)
def test_a_generator_makes_the_same_object_by_protobuf_as_by_json(k, generator):
    def content(done):
        return json.loads(done.stdout, object_hook=lambda fields: {key: fields[key] for key in fields.keys() - varying})

    varying = {"uid", "creationTimestamp", "clusterIP", "clusterIPs"}
    text = k(f"create {generator} --dry-run=client -o json").stdout
    made = content(k(f"create {generator} --dry-run=server -o json"))
    assert made == content(k("create --dry-run=server -o json -f -", stdin=text))


def test_a_kind_that_is_only_stored_says_so(k):
    done = k("create priorityclass urgent --value=1 --dry-run=server")
    assert done.stderr == "Warning: Relève stores PriorityClass objects but does not act on them\n"


@pytest.mark.parametrize("streaming_lists", ["false", "true"])
def test_waiting_commands_follow_a_rollout_however_kubectl_watches(k, streaming_lists):
    k.env = k.env | {"KUBE_FEATURE_WatchListClient": streaming_lists}
    k.apply(idle())
    k("scale deployment web --current-replicas=0 --replicas=1")
    assert k("rollout status deployment/web --timeout=60s").stdout.endswith("successfully rolled out\n")
    assert k("wait pods --all --for=condition=Ready --timeout=60s").stdout.endswith("condition met\n")
    k("delete deployment web --cascade=foreground --timeout=60s")
    assert k.get("all") == []


def test_get_prints_kubernetes_columns_page_by_page(k):
    k.apply(idle(), service(), *(manifest("ConfigMap", name, metadata={"labels": {"set": "a"}}) for name in "abc"))
    lines = [line.split() for line in k("get deploy,svc -o wide").stdout.splitlines()]
    assert lines[0] == ["NAME", "READY", "UP-TO-DATE", "AVAILABLE", "AGE", "CONTAINERS", "IMAGES", "SELECTOR"]
    assert [lines[1][0], lines[-1][0]] == ["deployment.apps/web", "service/web"]
    paged = k("get cm --chunk-size=1 --no-headers -l set=a --field-selector=metadata.name!=b").stdout
    assert [line.split()[0] for line in paged.splitlines()] == ["a", "c"]


def test_explain_and_auth_answer(k):
    assert re.search(r"maxSurge\s+<IntOrString>", k("explain deployment.spec.strategy.rollingUpdate").stdout)
    assert k("auth can-i delete nodes -A").stdout == "yes\n"
    assert "system:masters" in k("auth whoami").stdout
