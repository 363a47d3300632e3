"""Node maintenance, with the real kubectl and real containers."""

from tests.support import cluster, needs
from tests.support.control_plane import deployment, service
from tests.support.manifests import budget, name_of

pytestmark = [needs.kubectl, needs.containers]

PROBED = {"readinessProbe": {"httpGet": {"path": "/ready", "port": "http"}, "periodSeconds": 1, "timeoutSeconds": 10}}


def test_three_nodes_are_drained_in_turn_and_no_request_is_lost(tmp_path, registry):
    with cluster.started(tmp_path, "--nodes", "3", "--registry-mirror", registry.url) as three:
        k = three.kubectl()
        k.start(service(), budget(minAvailable=2), deployment(image="myapp:v1", container=PROBED))
        first = set(map(name_of, k.get("pods")))

        with k.traffic("http://web/slow?ms=20", "--method", "POST") as counts:
            for node in map(name_of, k.get("nodes")):
                k(f"drain {node} --pod-selector app=web --timeout=120s")  # the selector spares the pod that sends
                assert k.get(f"pods -l app=web --field-selector spec.nodeName={node}") == []
                k("uncordon", node)
            k.rolled_out()

        assert counts["sent"] > 0 and counts["lost"] == 0, counts
        assert first.isdisjoint(map(name_of, k.get("pods")))
