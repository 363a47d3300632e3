import asyncio
import gzip
import os
import threading
import time

import pytest
import zstandard

from releve.host.images import registry as protocol
from releve.host.images.layers import run_here
from releve.host.images.store import ImageStore
from releve.host.keeper.implied_folders import listing_of
from releve.node.runtime import RuntimeFailure
from tests.support.registry import digest_of, layer, tar

BASE, TOP = layer({"etc/base": b"base"}), layer({"app/top": b"top"})


def downloads(registry, blob):
    return sum(request.path.endswith(digest_of(blob)) for request in registry.requests)


def test_an_image_brings_its_layers_in_order_and_its_settings(registry, pull):
    described = registry.add("team/app:1", [BASE, TOP], User="1000", Cmd=["serve"], Env=["A=b"], StopSignal="SIGQUIT")
    image, (lower, upper) = pull(f"{registry.host}/team/app:1")

    assert image.id == f"{registry.host}/team/app@{described['digest']}"
    assert (image.user, image.command, image.env, image.stop_signal) == ("1000", ("serve",), ("A=b",), "SIGQUIT")
    assert ((lower / "etc/base").read_text(), (upper / "app/top").read_text()) == ("base", "top")


def test_a_mirror_gets_every_pull_without_the_registrys_name(registry, pull):
    registry.add("nginx:latest", [BASE])
    registry.add("team/app:1", [TOP])
    assert pull("nginx", mirror=registry.url)[0].id.startswith("docker.io/library/nginx@")
    assert pull("ghcr.io/team/app:1", mirror=registry.url)[0].id.startswith("ghcr.io/team/app@")


def test_layers_are_shared_and_a_repeated_one_is_stacked_once(registry, pull):
    registry.add("a:1", [BASE])
    registry.add("b:1", [BASE, TOP, BASE])
    [base] = pull("a:1", mirror=registry.url)[1]
    top, base_again = pull("b:1", mirror=registry.url)[1]

    assert base_again == base != top
    assert downloads(registry, BASE) == 1


def test_pods_that_start_together_share_one_pull(registry, folder):
    async def ten_at_once():
        store = ImageStore(folder, registry.url, run_here)
        return await asyncio.gather(*(store.pull("a:1", []) for _ in range(10)))

    registry.add("a:1", [BASE])
    assert len(set(asyncio.run(ten_at_once()))) == 1
    assert len(registry.requests) == 3


def in_two_members(data):
    """As eStargz writes a layer."""
    return gzip.compress(data[:600]) + gzip.compress(data[600:])


@pytest.mark.parametrize("compress", [zstandard.compress, in_two_members, bytes], ids=["zstd", "members", "none"])
def test_other_compressions(registry, pull, compress):
    registry.add("a:1", [compress(tar({"file": b"content"}))])
    [unpacked] = pull("a:1", mirror=registry.url)[1]
    assert (unpacked / "file").read_text() == "content"


@pytest.mark.parametrize("compress", [gzip.compress, zstandard.compress, bytes], ids=["gzip", "zstd", "none"])
def test_a_layer_of_no_bytes_is_empty(registry, pull, compress):
    registry.add("a:1", [compress(b"")])
    [unpacked] = pull("a:1", mirror=registry.url)[1]
    assert list(unpacked.iterdir()) == []


def test_a_tag_that_has_not_moved_is_checked_with_one_head(registry, pull):
    registry.add("a:1", [BASE], Cmd=["first"])
    pull("a:1", mirror=registry.url)
    registry.requests.clear()
    assert pull("a:1", mirror=registry.url)[0].command == ("first",)
    assert [request.command for request in registry.requests] == ["HEAD"]

    registry.add("a:1", [BASE], Cmd=["second"])
    assert pull("a:1", mirror=registry.url)[0].command == ("second",)
    registry.intercept = lambda request: request.command == "HEAD" and request.answer(405)
    assert pull("a:1", mirror=registry.url)[0].command == ("second",)


def test_a_signed_redirect_is_followed_byte_for_byte(registry, pull):
    signed = "/st%6Fre/a%3Ab?Credential=key%2F2026%2Fs3&Signature=a%2Bb%7E%3D&type=a%3Bb"

    def redirect(request):
        if request.path.endswith(digest_of(TOP)):
            return request.answer(307, b"", {"Location": registry.url + signed})
        return request.path == signed and request.answer(200, TOP)

    registry.add("a:1", [TOP])
    registry.intercept = redirect
    assert (pull("a:1", mirror=registry.url)[1][0] / "app/top").exists()


def test_an_index_gives_the_image_for_this_machine(registry, pull):
    other = registry.add("a:other", [BASE], architecture="s390x", Cmd=["wrong"])
    index = registry.add_index("a:both", [other, registry.add("a:ours", [TOP], Cmd=["right"])])
    registry.add_index("a:foreign", [other])

    image, _ = pull("a:both", mirror=registry.url)
    assert image.command == ("right",) and image.id.endswith(index["digest"])
    with pytest.raises(RuntimeFailure, match=r"no match for platform.*it has linux/s390x"):
        pull("a:foreign", mirror=registry.url)
    with pytest.raises(RuntimeFailure, match="built for linux/s390x"):
        pull("a:other", mirror=registry.url)


def test_a_digest_pins_the_image_whatever_the_tag_says(registry, pull, folder):
    first = registry.add("a:1", [BASE], Cmd=["first"])["digest"]
    second = registry.add("a:1", [BASE], Cmd=["second"])["digest"]
    assert pull(f"a:1@{first}", mirror=registry.url)[0].command == ("first",)
    assert ImageStore(folder, None, run_here).find(f"a@{first}").command == ("first",)

    registry.blobs[second] = registry.blobs[first]
    with pytest.raises(RuntimeFailure, match="unexpected commit digest"):
        pull(f"a@{second}", mirror=registry.url)


def test_a_missing_tag_is_named(registry, pull):
    with pytest.raises(RuntimeFailure, match=r'"docker.io/library/a:nope": not found .*manifest unknown'):
        pull("a:nope", mirror=registry.url)


@pytest.mark.parametrize(
    ("misbehave", "why"),
    [
        (lambda request: request.answer(200, bytes(len(TOP))), "unexpected commit digest"),
        (lambda request: request.answer(200, TOP[:9], {"Content-Length": len(TOP)}), "cut .* short"),
        (lambda request: request.answer(200, TOP[:9]), "was cut short"),
        (lambda request: request.answer(200, TOP * 2), "is longer than"),
        (lambda request: request.answer(429, b"", {"Retry-After": 3600}), "toomanyrequests"),
        (lambda request: request.answer(503), "answered 503"),
    ],
)
def test_a_bad_download_says_why_and_leaves_nothing_half_made(registry, pull, folder, misbehave, why):
    registry.add("a:1", [TOP])
    registry.intercept = lambda request: request.path.endswith(digest_of(TOP)) and misbehave(request)
    with pytest.raises(RuntimeFailure, match=why):
        pull("a:1", mirror=registry.url)
    assert ImageStore(folder, None, run_here).find("a:1") is None
    assert [*(folder / "incoming").iterdir(), *(folder / "layers").iterdir()] == []

    registry.intercept = lambda request: False
    assert (pull("a:1", mirror=registry.url)[1][0] / "app/top").exists()


def test_a_registry_that_stalls_is_given_up_on(registry, pull, monkeypatch):
    monkeypatch.setattr(protocol, "STALL_SECONDS", 0.2)
    released = threading.Event()
    registry.intercept = lambda request: released.wait(30)
    with pytest.raises(RuntimeFailure, match=r"sent nothing for 0\.2 s"):
        pull("a:1", mirror=registry.url)
    released.set()


def test_a_short_rate_limit_is_waited_out(registry, pull):
    registry.add("a:1", [TOP], Cmd=["run"])
    registry.intercept = lambda request: len(registry.requests) == 1 and request.answer(429, b"", {"Retry-After": 0})
    assert pull("a:1", mirror=registry.url)[0].command == ("run",)


@pytest.mark.parametrize(
    "document",
    [b"<html>", b"[]", b"{}", b'{"config": {"digest": "sha256:../../x", "size": 1}}', b" " * (5 << 20)],
    ids=len,
)
def test_a_manifest_that_makes_no_sense_is_refused(registry, pull, document):
    registry.intercept = lambda request: request.answer(200, document)
    with pytest.raises(RuntimeFailure, match=r"not valid|no match for platform|larger than 4 MiB"):
        pull("a:1", mirror=registry.url)


def test_a_layer_that_is_no_archive_fails_the_pull(registry, pull, folder):
    registry.add("a:1", [b"not a tar archive" * 100])
    with pytest.raises(RuntimeFailure, match="cannot unpack layer"):
        pull("a:1", mirror=registry.url)
    assert list((folder / "layers").iterdir()) == []


def test_only_what_no_image_needs_is_collected(registry, pull, folder):
    def collect(*in_use):
        asyncio.run(ImageStore(folder, None, run_here).collect(in_use))

    registry.add("a:1", [BASE, TOP])
    replaced, (base, top) = pull("a:1", mirror=registry.url)
    registry.add("a:1", [BASE])
    pull("a:1", mirror=registry.url)

    collect(replaced.id)
    assert top.exists()
    collect()
    assert set((folder / "layers").iterdir()) == {base, listing_of(base)}

    a_month_ago = time.time() - 30 * 86400
    os.utime(next((folder / "names").iterdir()), (a_month_ago, a_month_ago))
    collect()
    assert [*(folder / "layers").iterdir(), *(folder / "blobs").iterdir()] == []
