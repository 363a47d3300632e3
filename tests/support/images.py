"""Stand-ins for well-known images, made from this machine's own programs.

busybox:1.35 to 1.37 and latest; nginx:1.25 to 1.28; myapp:v1, v2, v3 and named-user (programs/app.py, with
programs/load.py beside it); lyneko-formation/signalements:1.2.0 and 1.3.0 (gunicorn on port 8000).
"""

import io
import re
import shutil
import subprocess
import tarfile
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from tests.support.needs import SYSTEM_PYTHON
from tests.support.registry import layer

PROGRAMS = Path(__file__).with_name("programs")
PATH = "PATH=/usr/sbin:/usr/bin:/bin"
UNNEEDED = re.compile(r"/(test|tests|config-[^/]*|sitecustomize\.py|lib2to3|distutils|pydoc_data|ensurepip|tkinter)$")
NGINX_CONF = b"""error_log stderr notice;
events { worker_connections 4096; }
http { access_log off; server { listen 80; location / { return 200 "nginx on $hostname\\n"; } } }
"""


def files_layer(files):
    """A layer of {path in the image: file or folder on this machine}."""

    def owned_by_root(info):
        info.uid = info.gid = 0
        return None if UNNEEDED.search(info.name) else info

    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz", compresslevel=1, dereference=True) as archive:
        for inside, source in files.items():
            archive.add(source, str(inside), filter=owned_by_root)
    return buffer.getvalue()


def with_libraries(*programs):
    """The programs and the shared libraries that they load, each at its own path."""
    loaded = subprocess.run(["ldd", *programs], capture_output=True, text=True).stdout
    return {path: path for path in sorted({*map(str, programs), *re.findall(r"\s(/\S+) \(", loaded)})}


def python_packages(*names):
    return {f"app/{name}": Path(find_spec(name).origin).parent for name in names}


@cache
def base_layers():
    busybox = shutil.which("busybox")
    applets = set(subprocess.check_output([busybox, "--list"], text=True).split()) - {"busybox"}
    folder = {"type": tarfile.DIRTYPE, "mode": 0o755}
    skeleton = {
        **{f"bin/{applet}": {"type": tarfile.SYMTYPE, "linkname": "busybox"} for applet in sorted(applets)},
        **dict.fromkeys(["root", "run", "var/log/nginx", "var/lib/nginx"], folder),
        "tmp": folder | {"mode": 0o1777},
        "etc/passwd": b"root:x:0:0::/root:/bin/sh\napp:x:1000:1000::/tmp:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n",
        "etc/group": b"root:x:0:\napp:x:1000:\nnogroup:x:65534:\n",
    }
    return [files_layer(with_libraries(busybox) | {"bin/busybox": busybox}), layer(skeleton)]


@cache
def nginx_layers():
    nginx = shutil.which("nginx")
    programs = files_layer(with_libraries(nginx) | {"/usr/sbin/nginx": nginx})
    return [*base_layers(), programs, layer({"etc/nginx/nginx.conf": NGINX_CONF})]


@cache
def python_layers():
    where = "import sysconfig; print(sysconfig.get_path('stdlib'))"
    library = Path(subprocess.check_output([SYSTEM_PYTHON, "-c", where], text=True).strip())
    python = with_libraries(SYSTEM_PYTHON, *library.glob("lib-dynload/*.so"))
    outside_library = {path: path for path in python if not Path(path).is_relative_to(library)}
    app = {"app": PROGRAMS} | python_packages("gunicorn", "packaging")
    return [*base_layers(), files_layer(outside_library | {library: library}), files_layer(app)]


def publish_all(registry):
    for tag in ("1.35", "1.36", "1.37", "latest"):
        registry.add(f"busybox:{tag}", base_layers(), Env=[PATH], Cmd=["sh"])
    for tag in ("1.25", "1.26", "1.27", "1.28"):
        registry.add(f"nginx:{tag}", nginx_layers(), Env=[PATH], Cmd=["nginx", "-g", "daemon off;"])
    app = ["python3", "/app/app.py"]
    for tag in ("v1", "v2", "v3"):
        registry.add(f"myapp:{tag}", python_layers(), Env=[PATH, f"APP_VERSION={tag}"], Cmd=app)
    registry.add("myapp:named-user", python_layers(), Env=[PATH], Cmd=app, User="app")
    for tag in ("1.2.0", "1.3.0"):
        registry.add(
            f"lyneko-formation/signalements:{tag}",
            python_layers(),
            Env=[PATH, f"APP_VERSION={tag}"],
            Cmd=["python3", "-m", "gunicorn", "--bind", "0.0.0.0:8000", "--threads", "8", "wsgi"],
            User="1000",
            WorkingDir="/app",
        )
