"""Both releases as a venue takes them, with the objects that they take for granted."""

from releve.model.kinds import DEPLOYMENT, SERVICE_ACCOUNT
from releve.tools.drill.subject import missing_service
from releve.tools.drill.venues.venue import Venue
from releve.tools.release import Entry, Release, counterpart, of_kind


def staged(old: Release, new: Release, venue: Venue) -> tuple[Release, Release]:
    """If one release was given as both, one is returned as both."""
    first = venue.fit(old)
    second = first if new is old else venue.fit(new)
    if service := missing_service(first):
        first.append(counterpart(service, second) or service)
        venue.supplied.append(f"No Service selects the pods: {service} is supplied.")
    for account in map(_account_of, of_kind([*first, *second], DEPLOYMENT)):
        if not counterpart(account, [*first, *second]) and account.key.name != "default":
            venue.supplied.append(f"{account} is not in the manifests: one with no rights is supplied.")
        if not counterpart(account, first):
            first.append(account)
    return first, second


def _account_of(deployment: Entry) -> Entry:
    name = deployment.stored["spec"]["template"]["spec"].get("serviceAccountName", "default")
    metadata = {"name": name, "namespace": deployment.key.namespace}
    return Entry({"apiVersion": "v1", "kind": SERVICE_ACCOUNT.name, "metadata": metadata})
