"""Runs two real programs that extend Kubernetes, unchanged, in pods of a throwaway cluster.

    pip install --target PACKAGES kopf pykube-ng       with the system's version of Python
    python -m scripts.try_operators kopf PACKAGES
    python -m scripts.try_operators traefik PROGRAM CHART

PROGRAM is Traefik 3 (conda-forge has it), and CHART the `traefik` folder of github.com/traefik/traefik-helm-chart.
Both need containers, kubectl and busybox, and the second needs Helm. Images are served on loopback.
"""

import tempfile
from contextlib import contextmanager
from pathlib import Path

import click

from tests.support import definitions, images, policies
from tests.support.cluster import eventually, run, started
from tests.support.definitions import ANYTHING, INTEGER, fields, version
from tests.support.manifests import deployment, manifest, service
from tests.support.registry import Registry

existing = click.Path(exists=True, resolve_path=True, path_type=Path)


@click.group(help=__doc__)
def main():
    pass


@contextmanager
def cluster_with(registry):
    with (
        tempfile.TemporaryDirectory() as folder,
        started(Path(folder), "--runtime=containers", f"--registry-mirror={registry.url}") as cluster,
    ):
        kubectl = cluster.kubectl()
        try:
            yield kubectl
        except AssertionError:
            click.echo(kubectl("get events").stdout + kubectl("logs -l !none --tail=30", check=False).stdout, err=True)
            raise


@main.command()
@click.argument("packages", type=existing)
def kopf(packages):
    with Registry() as registry, cluster_with(registry) as kubectl:
        layer = images.files_layer({"packages": packages, "gardener.py": Path(__file__).with_name("gardener.py")})
        command = ["python3", "-m", "kopf", "run", "--standalone", "--namespace=default", "/gardener.py"]
        registry.add(
            "gardener:1", [*images.python_layers(), layer], Env=[images.PATH, "PYTHONPATH=/packages"], Cmd=command
        )
        schema = fields(spec=fields(trees=INTEGER | {"default": 3}), status=ANYTHING)
        kubectl.apply(definitions.definition(version(schema=schema, subresources={"status": {}}), kind="Garden"))
        kubectl("wait --for=condition=Established crd/gardens.example.com")
        kubectl("create serviceaccount gardener")
        resources = "gardens,gardens/status,configmaps,events"
        kubectl(f"create role gardener --verb=get,list,watch,create,patch --resource={resources}")
        kubectl("create rolebinding gardener --role=gardener --serviceaccount=default:gardener")
        kubectl.start(
            deployment(
                "gardener", main={"image": "gardener:1"}, pod_spec={"serviceAccountName": "gardener"}, replicas=1
            )
        )

        kubectl.apply(manifest("Garden", "rose", apiVersion="example.com/v1", spec={}))
        kubectl("wait garden/rose --for=jsonpath={.status.planted}=3 --timeout=90s")
        kubectl("patch garden rose --type=merge -p", '{"spec": {"trees": 5}}')
        kubectl("wait garden/rose --for=jsonpath={.status.planted}=5")
        assert kubectl.get("configmap rose")["data"] == {"trees": "5"}
        kubectl("delete garden rose --timeout=30s")
        kubectl("wait configmap/rose --for=delete")
        log = kubectl("logs deployment/gardener").stdout
        assert "cleared rose" in log and "[ERROR" not in log, log
        click.echo("kopf created, updated and finalized a Garden under its own Role, and its ConfigMap went with it")


def web(image):
    """Traefik sends to pods' own addresses, so a pod must outlast Traefik's news of it, as on Kubernetes."""
    main = {
        "image": image,
        "readinessProbe": {"httpGet": {"path": "/ready", "port": 8080}, "periodSeconds": 1},
        "lifecycle": {"preStop": {"sleep": {"seconds": 5}}},
    }
    return deployment(main=main, replicas=2)


def routes():
    """/slow by an Ingress, and /old/slow by an IngressRoute whose Middleware strips the prefix."""
    backend = {"service": {"name": "web", "port": {"number": 80}}}
    paths = [{"path": "/slow", "pathType": "Prefix", "backend": backend}]
    route = {
        "kind": "Rule",
        "match": "PathPrefix(`/old`)",
        "middlewares": [{"name": "strip"}],
        "services": [{"name": "web", "port": 80}],
    }
    return (
        manifest(
            "Ingress",
            "web",
            spec={"ingressClassName": "traefik", "rules": [{"http": {"paths": paths}}]},
        ),
        manifest("Middleware", "strip", apiVersion="traefik.io/v1alpha1", spec={"stripPrefix": {"prefixes": ["/old"]}}),
        manifest(
            "IngressRoute", "web", apiVersion="traefik.io/v1alpha1", spec={"entryPoints": ["web"], "routes": [route]}
        ),
    )


@main.command()
@click.argument("program", type=existing)
@click.argument("chart", type=existing)
def traefik(program, chart):
    with Registry() as registry, cluster_with(registry) as kubectl:
        layer = images.files_layer({"usr/bin/traefik": program})
        registry.add("traefik:v3.7.1", [*images.python_layers(), layer], Env=[images.PATH], Entrypoint=["traefik"])
        for tag in ("v1", "v2"):
            app = {"Env": [images.PATH, f"APP_VERSION={tag}"], "Cmd": ["python3", "/app/app.py"]}
            registry.add(f"myapp:{tag}", images.python_layers(), **app)
        values = "image.tag=v3.7.1,service.spec.type=ClusterIP,global.checkNewVersion=false"
        run(["helm", "install", "traefik", chart, "--set", values, "--wait", "--timeout=90s"], env=kubectl.env)
        only_traefik = policies.rule(
            "from", {"podSelector": policies.labelled(**{"app.kubernetes.io/name": "traefik"})}
        )
        kubectl.start(
            policies.policy(ingress=[only_traefik]),
            web("myapp:v1"),
            service(ports=[{"port": 80, "targetPort": 8080}]),
            *routes(),
        )

        urls = [f"http://traefik{path}?ms=20" for path in ("/slow", "/old/slow")]
        for url in urls:
            eventually(lambda url=url: kubectl.sh("deployment/web", f"wget -qO- '{url}'", check=False).stdout)
        with kubectl.traffic(urls[0]) as by_ingress, kubectl.traffic(urls[1], "--keep-alive") as by_route:
            kubectl.start(web("myapp:v2"))
            kubectl.old_pods_gone()
        click.echo(f"Ingress: {by_ingress}\nIngressRoute: {by_route}")
        assert not (by_ingress["lost"] or by_route["lost"])
        log = kubectl("logs deployment/traefik").stdout
        assert "ERR" not in log, log
        run(["helm", "uninstall", "traefik", "--wait"], env=kubectl.env)
        kubectl("delete crd --all --timeout=60s")


if __name__ == "__main__":
    main()
