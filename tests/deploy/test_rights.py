from releve.model.kinds import CONFIG_MAP, SECRET
from tests.support.manifests import manifest
from tests.support.releases import app, web_service

LEAST = [
    {"apiGroups": ["", "apps"], "resources": ["deployments", "services"], "verbs": ["get", "create", "patch"]},
    {"apiGroups": ["", "apps"], "resources": ["deployments", "replicasets", "pods"], "verbs": ["list", "watch"]},
]


def test_an_account_with_the_least_rights_deploys_and_is_told_what_was_not_verified(site):
    limited = site.as_account(LEAST)
    assert limited.deploy(app(), web_service())["outcome"] == "deployed"
    result = limited.deploy(app(image="myapp:v2"), web_service())
    assert result["outcome"] == "deployed"
    assert all(words in " ".join(result["unverified"]) for words in ("pods/proxy", "if this run had been killed"))

    assert limited.deploy(app(pod_spec={"serviceAccountName": "absent"}), web_service())["outcome"] == "rolled-back"
    assert "cannot deploy by canary" in limited.deploy(app(), web_service(), flags=["--strategy=canary"])["reason"]
    assert not site.names(SECRET, CONFIG_MAP)


def test_an_admin_of_the_namespace_ships_a_new_role_with_its_binding(site):
    def release(resource):
        account = {"kind": "ServiceAccount", "name": "default"}
        return (
            manifest("RoleBinding", resource, roleRef={"kind": "Role", "name": resource}, subjects=[account]),
            manifest("Role", resource, rules=[{"apiGroups": [""], "resources": [resource], "verbs": ["list"]}]),
        )

    admin = site.as_account(cluster_role="admin")
    assert admin.deploy(*release("pods"))["outcome"] == "deployed"
    refused = admin.deploy(*release("nodes"))
    assert (refused["outcome"], refused["applied"]) == ("failed", [])
