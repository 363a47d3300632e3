"""All that one placement is decided from."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache

from msgspec import Struct

from releve.controllers.scheduler.cache import Group, SchedulerCache
from releve.controllers.scheduler.requirements import PodRequirements, Spread, Term
from releve.controllers.scheduler.volumes import PodClaim
from releve.controllers.taints import taints_of, untolerated
from releve.model import quantity
from releve.model.affinity import matches_selector, required
from releve.model.objects import labels_of, name_of
from releve.model.selectors import Selector
from releve.model.types.cluster import Node
from releve.model.types.meta import Labels
from releve.model.types.pod import PodSpec


def allocatable(node: Node, resource: str) -> int:
    return _thousandths(node.get("status", {}).get("allocatable", {}).get(resource, "0"))


_thousandths = lru_cache(maxsize=256)(quantity.milli)


def is_selected(spec: PodSpec, node: Node) -> bool:
    """By the pod's nodeSelector and required node affinity."""
    selector = required(spec, "nodeAffinity")
    return spec.get("nodeSelector", {}).items() <= labels_of(node).items() and matches_selector(node, selector)


def per_domain(per_node: Mapping[str, int], nodes: Iterable[Node], topology_key: str) -> Counter[str]:
    """Every domain of those nodes, the empty ones included."""
    counts = Counter[str]()
    for node in nodes:
        if (domain := labels_of(node).get(topology_key)) is not None:
            counts[domain] += per_node.get(name_of(node), 0)
    return counts


class Snapshot(Struct, frozen=True):
    pod: PodRequirements
    nodes: Sequence[Node]
    cache: SchedulerCache
    claims: Mapping[str, PodClaim | None]  # the pod's own
    siblings: Selector | None  # its ReplicaSet's selector
    namespace_labels: Callable[[str], Labels]

    def is_selected(self, node: Node) -> bool:
        return is_selected(self.pod.spec, node)

    def is_tolerated(self, node: Node) -> bool:
        return not untolerated(taints_of(node, "NoSchedule", "NoExecute"), self.pod.tolerations)

    def selects(self, term: Term, namespace: str, labels: Labels) -> bool:
        among = term.namespace_selector
        reaches = namespace in term.namespaces or (
            among is not None and among.matches(self.namespace_labels(namespace))
        )
        return reaches and term.selector.matches(labels)

    def selected_by(self, term: Term, *others: Term) -> Counter[str]:
        """The placed pods that all those terms select, per domain of the first."""

        def counts(group: Group) -> bool:
            return all(self.selects(each, group.namespace, dict(group.labels)) for each in (term, *others))

        return per_domain(self.cache.pods_per_node(term.selector, counts), self.nodes, term.topology_key)

    def terms_about_pod(self) -> list[tuple[Term, Counter[str]]]:
        """The placed pods' terms that select the pod, each with how many pods have it, per domain."""
        return [
            (term, per_domain(per_node, self.nodes, term.topology_key))
            for term, per_node in self.cache.terms_selecting(self.pod.namespace, self.pod.labels)
            if self.selects(term, self.pod.namespace, self.pod.labels)
        ]

    def spread_of(self, spread: Spread, topology_keys: Sequence[str]) -> Counter[str]:
        """The pods that a constraint counts, per domain, on the nodes that have all those keys."""
        per_node = self.cache.pods_per_node(
            spread.selector, lambda group: group.namespace == self.pod.namespace and not group.terminating
        )
        eligible = (
            node
            for node in self.nodes
            if all(key in labels_of(node) for key in topology_keys)
            and (not spread.honours_affinity or self.is_selected(node))
            and (not spread.honours_taints or self.is_tolerated(node))
        )
        return per_domain(per_node, eligible, spread.topology_key)
