"""Loading images from `docker save` and OCI archives."""

import posixpath
import re
import shutil
import tarfile
import zlib
from collections.abc import Iterator
from typing import IO

import msgspec

from releve.host.images.catalogue import Catalogue, Entry, parse_name
from releve.host.images.documents import LARGEST_DOCUMENT, Descriptor, Manifest, read_document
from releve.model.architecture import ARCHITECTURE
from releve.model.image_name import ImageName
from releve.node.runtime import RuntimeFailure

NAME_ANNOTATIONS = ("io.containerd.image.name", "org.opencontainers.image.ref.name")
NAMED_BY_DIGEST = re.compile(r"blobs/(sha256|sha512)/([0-9a-f]+)")


class _Saved(msgspec.Struct, rename="pascal"):
    """One image in `docker save`'s manifest.json."""

    config: str
    layers: list[str]
    repo_tags: list[str] | None = None


def load_archive(catalogue: Catalogue, stream: IO[bytes], name: ImageName | None = None) -> list[Entry]:
    """`name` replaces the archive's own names. Nothing gets a name unless every image is whole."""
    with catalogue.adding():
        files = _store_files(catalogue, stream)
        if "manifest.json" in files:
            images = list(_docker_images(catalogue, files))
        elif "index.json" in files:
            images = list(_oci_images(catalogue, files["index.json"]))
        else:
            raise RuntimeFailure("it has no manifest.json and no index.json; make it with `docker save`")
        if not images:
            raise RuntimeFailure(f"it holds no image for linux/{ARCHITECTURE}")
        if name and (count := len({digest for digest, _ in images})) > 1:
            raise RuntimeFailure(f"it holds {count} images, and --name can name only one")

        entries = []
        for digest, names in images:
            if not name and not names:
                raise RuntimeFailure("its image has no name; give it one with --name")
            entries += [Entry.of(each, digest, loaded=True) for each in ([name] if name else map(parse_name, names))]
        for entry in entries:
            _check_whole(catalogue, entry)
        for entry in entries:
            catalogue.record(entry)
        return entries


def _store_files(catalogue: Catalogue, stream: IO[bytes]) -> dict[str, Descriptor]:
    """Keep every file as a blob, in one pass, so that a pipe will do. The next pruning drops those not needed."""
    files, links = {}, {}
    try:
        with tarfile.open(fileobj=stream, mode="r|*") as archive:
            for member in archive:
                path = posixpath.normpath(member.name)
                if member.issym():
                    links[path] = posixpath.normpath(posixpath.join(posixpath.dirname(path), member.linkname))
                elif member.isfile() and (content := archive.extractfile(member)):
                    named = NAMED_BY_DIGEST.fullmatch(path)
                    with catalogue.receiving(":".join(named.groups()) if named else None) as blob:
                        shutil.copyfileobj(content, blob, 1 << 20)
                    files[path] = Descriptor(blob.digest, blob.size)
    except (tarfile.TarError, EOFError, zlib.error) as error:
        raise RuntimeFailure(f"it is not a whole tar archive ({error})") from None
    return files | {path: files[target] for path, target in links.items() if target in files}


def _docker_images(catalogue: Catalogue, files: dict[str, Descriptor]) -> Iterator[tuple[str, list[str]]]:
    for saved in read_document(_document(catalogue, files["manifest.json"]), list[_Saved]):
        if missing := [path for path in (saved.config, *saved.layers) if path not in files]:
            raise RuntimeFailure(f"it lacks {missing[0]}")
        manifest = Manifest(files[saved.config], tuple(files[path] for path in saved.layers))
        yield catalogue.add_blob(msgspec.json.encode(manifest)), saved.repo_tags or []


def _oci_images(catalogue: Catalogue, index: Descriptor) -> Iterator[tuple[str, list[str]]]:
    for each in read_document(_document(catalogue, index), Manifest).manifests:
        # The standard annotation often holds a bare tag, which names nothing.
        names = [name for key in NAME_ANNOTATIONS if re.search("[/:]", name := each.annotations.get(key, ""))]
        if each.platform.runs_here:
            yield each.digest, names[:1]


def _check_whole(catalogue: Catalogue, entry: Entry) -> None:
    try:
        contents = catalogue.contents(entry.id)
        for layer in contents.layers:
            catalogue.blob(layer.digest).stat()
    except FileNotFoundError as missing:
        raise RuntimeFailure(f"it lacks {posixpath.basename(missing.filename)} of {entry.name}") from None


def _document(catalogue: Catalogue, descriptor: Descriptor) -> bytes:
    if descriptor.size > LARGEST_DOCUMENT:
        raise RuntimeFailure(f"its list of images is larger than {LARGEST_DOCUMENT >> 20} MiB")
    return catalogue.blob(descriptor.digest).read_bytes()
