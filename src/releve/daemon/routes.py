"""What the `releve` command asks of the control process. These routes are private to one release."""

from collections.abc import Awaitable, Callable

from aiohttp import web

from releve.cluster import Cluster
from releve.daemon.settings import Settings
from releve.host.machine import Host
from releve.node.registration import register_nodes


def command_routes(cluster: Cluster, host: Host, settings: Settings) -> list[web.RouteDef]:
    async def bring_nodes() -> None:
        await register_nodes(cluster.context, host.runtime.machine, settings.nodes, settings.node_memory)

    return [
        _route("/releve/nodes", bring_nodes),
        _route("/releve/stop-pods", cluster.agent.stop_pods),
        _route("/releve/collect-images", host.collect_images),
    ]


def _route(path: str, action: Callable[[], Awaitable[None]]) -> web.RouteDef:
    async def handle(request: web.Request) -> web.Response:
        await action()
        return web.Response(status=204)

    return web.post(path, handle)
