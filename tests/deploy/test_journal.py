import zlib
from base64 import b64decode, b64encode

from releve.model.kinds import CONFIG_MAP, DEPLOYMENT, JOB, SECRET
from tests.support.manifests import config_map, manifest
from tests.support.releases import FROM_SETTINGS, app, job, web_service

BAKE = "judging.judge.Judge.release"


def login(word):
    return manifest("Secret", "login", stringData={"word": word})


def test_the_run_after_an_interrupted_one_still_knows_the_earlier_version(site, interrupt):
    def release(status, word):
        return app(main={"envFrom": FROM_SETTINGS}), web_service(), config_map(STATUS=status), login(word)

    site.deploy(*release("200", "first"))
    hook = job("migrate", "true", {"helm.sh/hook": "pre-upgrade"})
    with interrupt(BAKE):
        assert site.command([*release("500", "second"), hook]).exit_code == 130
    migrated = site.get(JOB, "migrate")["metadata"]["uid"]

    result = site.deploy(*release("500", "second"), hook)
    assert result["outcome"] == "rolled-back" and "status 500" in result["reason"]
    assert site.get(CONFIG_MAP, "settings")["data"] == {"STATUS": "200"}
    assert b64decode(site.get(SECRET, "login")["data"]["word"]) == b"first"
    assert site.get(JOB, "migrate")["metadata"]["uid"] == migrated
    assert site.names(SECRET, CONFIG_MAP) == {"login", "settings"}


def test_another_release_first_undoes_the_interrupted_one(site, interrupt):
    site.deploy(app(replicas=0, variables={"V": 1}))
    with interrupt(BAKE):
        site.command([app(replicas=0, variables={"V": 2})])
    assert site.deploy(app(replicas=0, variables={"V": 3}), flags=["--check=false"])["outcome"] == "rolled-back"
    assert site.variables() == {"V": "1"}


def test_what_someone_has_released_since_is_not_undone(site, interrupt):
    site.deploy(app(replicas=0, variables={"V": 1}))
    with interrupt(BAKE):
        site.command([app(replicas=0, variables={"V": 2})])
    site.patch(DEPLOYMENT, "web", {"spec": app(replicas=0, variables={"V": "by hand"})["spec"]})
    assert site.deploy(app(replicas=0, variables={"V": 3}), flags=["--check=false"])["outcome"] == "rolled-back"
    assert site.variables() == {"V": "by hand"}


def test_a_rollback_that_failed_does_not_block_the_release_that_mends_it(site, monkeypatch):
    monkeypatch.setattr("releve.deploy.undo.LEAST_ROLLBACK_SECONDS", 0)
    recreated = {"strategy": {"type": "Recreate"}}
    site.create(config_map(A="1"))
    site.deploy(app(main={"envFrom": FROM_SETTINGS}, **recreated))
    site.patch(CONFIG_MAP, "settings", {"data": {"READY_AFTER": "never"}})
    result = site.deploy(app(variables={"READY_AFTER": "never"}, **recreated), flags=["--timeout=2s"])
    assert result["outcome"] == "failed" and "The rollback failed too" in result["reason"]
    assert site.deploy(app(**recreated))["outcome"] == "deployed"


def test_an_account_that_may_not_delete_secrets_keeps_no_secret_in_its_journal(site, interrupt):
    rules = [
        {"apiGroups": ["", "apps"], "resources": ["*"], "verbs": ["get", "list", "watch", "create", "patch"]},
        {"apiGroups": [""], "resources": ["configmaps"], "verbs": ["delete"]},
    ]
    limited = site.as_account(rules)
    limited.deploy(app(replicas=0), login("hunter22"), config_map(a="blue"))
    with interrupt(BAKE):
        limited.command([app(replicas=0), login("hunter33"), config_map(a="red")])
    [journal] = [each for each in site.list(CONFIG_MAP) if "binaryData" in each]
    record = zlib.decompress(b64decode(journal["binaryData"]["record"]))
    assert b"blue" in record and b"hunter" not in record and b64encode(b"hunter") not in record


def test_a_resumed_run_waits_for_a_workload_outside_the_manifests_that_the_first_one_restarted(site, interrupt):
    site.deploy(app(main={"envFrom": FROM_SETTINGS}), config_map(READY_AFTER="0"))
    with interrupt("shipment.Shipment._roll_out"):
        site.command([config_map(READY_AFTER="never")])
    result = site.deploy(config_map(READY_AFTER="never"), flags=["--timeout=1s"])
    assert result["outcome"] == "rolled-back" and "deployment/web timed out" in result["reason"]
