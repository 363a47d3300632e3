import os
import sys

from tests.support.manifests import service
from tests.support.releases import app

SERVER = """
import os, grpc
from concurrent.futures import ThreadPoolExecutor

def pay(request, context):
    if "BROKEN" in os.environ:
        context.abort(grpc.StatusCode.INTERNAL, "no bank")
    return request

def health(request, context):
    return bytes([8, int(os.environ.get("HEALTH", 1))])

unary, handler = grpc.unary_unary_rpc_method_handler, grpc.method_handlers_generic_handler
handlers = [handler("grpc.health.v1.Health", {"Check": unary(health)}), handler("shop.Shop", {"Pay": unary(pay)})]
server = grpc.server(ThreadPoolExecutor(8), handlers)
server.add_insecure_port("0.0.0.0:" + os.environ.get("PORT", "8080"))
server.start()
server.wait_for_termination()
"""


def test_a_grpc_release_is_judged_by_its_health_service_and_by_the_users_calls(site):
    python = "python3" if "DEPLOY_TESTS_KUBECONFIG" in os.environ else sys.executable

    def deploy(*flags, **variables):
        main = {"command": [python, "-c", SERVER], "readinessProbe": {"tcpSocket": {"port": 8080}, "periodSeconds": 1}}
        leading = service(ports=[{"name": "grpc", "port": 80, "targetPort": 8080}])
        result = site.deploy(app(image="myrpc:v1", main=main, variables=variables), leading, flags=flags)
        return result["outcome"], result["unverified"], result["reason"]

    assert deploy()[:2] == ("deployed", [])
    outcome, _, reason = deploy(HEALTH=2)
    assert outcome == "rolled-back" and "Health/Check on Service web, port 80 gets status 503" in reason
    outcome, _, reason = deploy("--request", f"GRPC /shop.Shop/Pay -d {'x' * 70_000}", BROKEN=1)
    assert outcome == "rolled-back" and "gets status 500" in reason and "the old ones 0 of 20" in reason
