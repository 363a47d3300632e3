"""Both releases as a venue takes them, with the objects that they take for granted."""

from collections.abc import Iterator

from releve.model.kinds import CONFIG_MAP, DEPLOYMENT, POD, SECRET, SERVICE_ACCOUNT, kind_of
from releve.tools.drill.subject import missing_service
from releve.tools.drill.venues.venue import Venue
from releve.tools.plan.supplies import autoscaled_size, missing_references
from releve.tools.release import Entry, Release, counterpart, of_kind

_IN_EVERY_NAMESPACE = "ConfigMap kube-root-ca.crt"


def staged(old: Release, new: Release, venue: Venue) -> tuple[Release, Release]:
    """If one release was given as both, one is returned as both."""
    supplied = []
    if service := missing_service(old):
        supplied.append(counterpart(service, new) or service)
        venue.supplied.append(f"No Service selects the pods: {service} is supplied.")
    first = venue.fit([*_as_it_runs(old, venue), *supplied])
    second = first if new is old else venue.fit(list(_as_it_runs(new, venue)))
    for account in map(_account_of, of_kind([*first, *second], DEPLOYMENT)):
        if not counterpart(account, [*first, *second]) and account.key.name != "default":
            venue.supplied.append(f"{account} is not in the manifests: one with no rights is supplied.")
        if not counterpart(account, first):
            first.append(account)
    return first, second


def absent_configuration(release: Release) -> list[str]:
    """The ConfigMaps and Secrets that pods name and the manifests lack. Nothing can stand in for their contents."""
    missing, _ = missing_references(of_kind(release, DEPLOYMENT), release)
    names = (str(Entry(obj)) for obj in missing if kind_of(obj) in (CONFIG_MAP, SECRET))
    return [name for name in names if name != _IN_EVERY_NAMESPACE]


def _as_it_runs(release: Release, venue: Venue) -> Iterator[Entry]:
    for entry in release:
        if kind_of(entry.object) is POD and "helm.sh/hook" in entry.object["metadata"].get("annotations", {}):
            venue.untried.append(f"{entry}: a Helm hook, which is not run.")  # a chart's test has the Service's labels
        elif kind_of(entry.object) is DEPLOYMENT and (size := autoscaled_size(entry, release)):
            venue.supplied.append(f"{entry} is given its autoscaler's minReplicas, {size}.")
            yield Entry(entry.object | {"spec": entry.object["spec"] | {"replicas": size}}, entry.manifest)
        else:
            yield entry


def _account_of(deployment: Entry) -> Entry:
    name = deployment.stored["spec"]["template"]["spec"].get("serviceAccountName", "default")
    metadata = {"name": name, "namespace": deployment.key.namespace}
    return Entry({"apiVersion": "v1", "kind": SERVICE_ACCOUNT.name, "metadata": metadata})
