"""Faults in how real servers start and stop, of the kinds that public bug reports tell of. They are model-labelled."""

from copy import deepcopy
from dataclasses import dataclass, field

from scripts.drill_proof.scenarios import DRAINING, Scenario, Version

SLOW = ("--rate", "24", "--request", "GET /slow?ms=4000")
STALLS = ("--timeout", "25")
NGINX = {"command": ["nginx", "-c", "/config/nginx.conf", "-g", "daemon off;"]}
TO_PHP = (
    "fastcgi_pass 127.0.0.1:9000; fastcgi_param SCRIPT_FILENAME /app/index.php;"
    " fastcgi_param REQUEST_METHOD $request_method; fastcgi_param QUERY_STRING $query_string;"
)
TO_APP = "proxy_pass http://127.0.0.1:9000;"
HAPROXY = {
    "haproxy.cfg": """global
  maxconn 500
defaults
  mode http
  option httpclose
  timeout connect 5s
  timeout client 30s
  timeout server 30s
listen web
  bind :8080
  server app 127.0.0.1:9000
"""
}
CALLS_ITS_PROXY = "wget -q -O /dev/null http://127.0.0.1:9000/ && exec python3 /app/app.py"


@dataclass(frozen=True)
class Pod(Version):
    grace: int = 20
    beside: dict = field(default_factory=dict)  # other containers, by image
    files: dict = field(default_factory=dict)  # a ConfigMap's, which the first container has under /config
    target: int | str = 8080

    def objects(self, registry):
        deployment, service = super().objects(registry)
        service["spec"]["ports"][0]["targetPort"] = self.target
        pod = deployment["spec"]["template"]["spec"]
        for image, fields in self.beside.items():
            pod["containers"].append({"name": image, "image": f"{registry}/drill/{image}:1"} | deepcopy(fields))
        if not self.files:
            return [deployment, service]
        pod["volumes"] = [{"name": "config", "configMap": {"name": "config"}}]
        pod["containers"][0]["volumeMounts"] = [{"name": "config", "mountPath": "/config"}]
        config = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "config"}, "data": self.files}
        return [deployment, service, config]


def proxy(beside, location=TO_APP, main="", image="nginx-with-quit", **container):
    server = f"server {{ listen 8080; location / {{ {location} }} }}"
    files = {"nginx.conf": f"{main}events {{}}\nhttp {{ access_log off; keepalive_time 1s; {server} }}\n"}
    return Pod(image, container=NGINX | container, beside=beside, files=files)


def hook(*command):
    return {"lifecycle": {"preStop": {"exec": {"command": list(command)}}}}


def sleeping(seconds):
    return {"lifecycle": {"preStop": {"sleep": {"seconds": seconds}}}}


def app(fields=None, **env):
    variables = [{"name": name, "value": str(value)} for name, value in {"PORT": 9000, **env}.items()]
    return {"myapp": {"env": variables, "ports": [{"containerPort": 9000}]} | (fields or {})}


def liveness(**timing):
    return {"livenessProbe": {"httpGet": {"path": "/ready", "port": 8080}, "periodSeconds": 1, **timing}}


def named(name, number=8080):
    return {"ports": [{"name": name, "containerPort": number}]}


OUTLASTING = app(sleeping(12))

SERVERS = {
    "npm-start": Scenario("cut-in-flight", Pod("npm"), SLOW),
    "script-without-exec": Scenario("killed-at-deadline", Pod("myapp-by-script", grace=6)),
    "gunicorn-gives-up": Scenario(
        "cut-in-flight", Pod("gunicorn", {"GUNICORN_CMD_ARGS": "--graceful-timeout 1 --workers 6"}), SLOW
    ),
    "uvicorn-gives-up": Scenario(
        "app-error",
        Pod("uvicorn", {"UVICORN_TIMEOUT_GRACEFUL_SHUTDOWN": 1}, DRAINING),
        ("--rate", "24", "--request", "GET /slow?ms=6000"),  # its hook and its timeout all but cover one of 4 s
    ),
    "nginx-gives-up": Scenario("cut-in-flight", proxy(OUTLASTING, main="worker_shutdown_timeout 1s;\n"), SLOW),
    "nginx-hook-returns": Scenario(
        "routed-after-stop", proxy(OUTLASTING, image="nginx", **hook(*NGINX["command"][:3], "-s", "quit")), SLOW
    ),
    "haproxy-gets-sigterm": Scenario("cut-in-flight", Pod("haproxy", beside=OUTLASTING, files=HAPROXY), SLOW),
    "hook-without-dash-c": Scenario(
        "routed-after-stop",
        Pod("haproxy", {}, hook("/bin/sh", "sleep 10; kill -USR1 $(pidof haproxy)"), beside=OUTLASTING, files=HAPROXY),
        ("--request", "GET /slow?ms=300"),
    ),
    "go-has-no-shell": Scenario("routed-after-stop", Pod("go", container=hook("/bin/sh", "-c", "sleep 5"))),
    "php-fpm-stops-with-nginx": Scenario("app-error", proxy({"php-fpm": sleeping(3)}, TO_PHP), SLOW),
    "app-stops-before-its-proxy": Scenario("app-error", proxy(app())),
    "proxy-is-ready-before-its-app": Scenario(
        "routed-before-ready",
        proxy(app(sleeping(6), START_DELAY=4), readinessProbe={"tcpSocket": {"port": 8080}, "periodSeconds": 1}),
    ),
    "app-starts-before-its-proxy": Scenario(
        None, Pod(container={"command": ["sh", "-c", CALLS_ITS_PROXY]}, beside=app(START_DELAY=2)), STALLS, Pod()
    ),
    "probe-left-behind": Scenario(
        None,
        Pod("nginx-on-8081", container=named("http", 8081), target="http"),
        STALLS,
        Pod("nginx", container=named("http"), target="http"),
    ),
    "image-moves-its-port": Scenario(
        None, Pod("nginx-on-8081", container=liveness(failureThreshold=5)), STALLS, Pod("nginx")
    ),
    "liveness-kills-a-slow-start": Scenario(
        None, Pod(env={"START_DELAY": 8}, container=liveness()), ("--timeout", "60"), Pod()
    ),
    "port-is-renamed": Scenario(
        "no-endpoints",
        Pod(env={"START_DELAY": 2}, container=named("web"), target="web"),
        old=Pod(container=named("http"), target="http"),
    ),
}
