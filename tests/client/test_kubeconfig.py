import base64
import os

import pytest
import yaml

from releve.client.kubeconfig import load_target
from releve.failure import Failure


def write(path, name, server="https://one.test", user=None, current=True, cluster=None, **context):
    path.parent.mkdir(exist_ok=True)
    config = {
        "current-context": name if current else "",
        "clusters": [{"name": name, "cluster": {"server": server} | (cluster or {})}],
        "users": [{"name": name, "user": user}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name} | context}],
    }
    path.write_text(yaml.safe_dump(config))
    return str(path)


def test_the_first_file_to_give_a_name_or_a_current_context_wins(tmp_path, monkeypatch):
    files = [
        str(tmp_path / "absent"),
        write(tmp_path / "a", "one", "https://first.test", current=False),
        write(tmp_path / "b", "one", "https://second.test"),
        write(tmp_path / "c", "two", "third.test:6443/"),
    ]
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(files))
    assert load_target(None, None, None).server == "https://first.test"
    assert load_target(None, "two", None).server == "https://third.test:6443"
    assert load_target(files[3], None, None).context == "two"


def test_the_namespace_is_the_flags_then_the_contexts_then_default(tmp_path):
    named = write(tmp_path / "a", "one", namespace="shop")
    assert load_target(named, None, "other").namespace == "other"
    assert load_target(named, None, None).namespace == "shop"
    assert load_target(write(tmp_path / "b", "one"), None, None).namespace == "default"


@pytest.mark.parametrize(("command", "is_anchored"), [("bin/login", True), ("login", False)])
def test_relative_paths_start_at_the_file_that_names_them(tmp_path, command, is_anchored):
    user = {"client-key": "key.pem", "exec": {"apiVersion": "v1", "command": command, "env": None}}
    file = write(tmp_path / "kube" / "config", "one", user=user, cluster={"certificate-authority": "/etc/ca.pem"})
    target = load_target(file, None, None)
    assert (target.user.client_key, target.cluster.certificate_authority) == (f"{tmp_path}/kube/key.pem", "/etc/ca.pem")
    assert target.user.exec.command == (f"{tmp_path}/kube/{command}" if is_anchored else command)


@pytest.mark.parametrize(
    ("text", "context", "words"),
    [
        ("", None, "sets no current context"),
        ("contexts: [{name: a}]", "b", 'no context "b" (it has a)'),
        ("contexts: [{name: a, context: {cluster: c}}]", "a", 'no cluster "c"'),
        ("users: [{name: a, user: {token: hunter2: x}}]", None, "is not YAML at line 1"),
        ("clusters: hunter2", None, "is not a kubeconfig"),
    ],
)
def test_a_bad_kubeconfig_is_explained_without_quoting_it(tmp_path, text, context, words):
    (tmp_path / "config").write_text(text)
    with pytest.raises(Failure) as raised:
        load_target(str(tmp_path / "config"), context, None)
    assert words in str(raised.value) and "hunter2" not in str(raised.value)


def test_base64_may_be_wrapped_as_the_base64_command_prints_it(tmp_path):
    wrapped = base64.encodebytes(pem := b"PEM" * 50).decode()
    user, cluster = {"client-key-data": wrapped}, {"certificate-authority-data": wrapped.replace("\n", "\r\n")}
    target = load_target(write(tmp_path / "a", "one", user=user, cluster=cluster), None, None)
    assert target.user.client_key_data == target.cluster.certificate_authority_data == pem


def test_a_target_does_not_show_its_token(tmp_path):
    assert "hunter2" not in repr(load_target(write(tmp_path / "a", "one", user={"token": "hunter2"}), None, None))
