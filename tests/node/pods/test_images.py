from asyncio import sleep

import pytest

from releve.model.kinds import POD
from tests.support.manifests import manifest
from tests.support.node import on_virtual_clock, pod


def login(name):
    return manifest("Secret", name, type="kubernetes.io/dockerconfigjson", stringData={".dockerconfigjson": "{}"})


@on_virtual_clock()
async def test_a_missing_image_is_tried_again_less_and_less_often(b):
    b.runtime.behave("app:1", missing=True)
    await b.apply(pod())
    await sleep(1)
    assert b.waiting() == {"reason": "ErrImagePull", "message": "app:1: not found"}
    await sleep(5)
    assert (b.waiting()["reason"], b.phase()) == ("ImagePullBackOff", "Pending")
    await sleep(70)
    assert len(b.runtime.pulls) == 4  # at 0, 10, 30 and 70
    b.runtime.behave("app:1")
    await b.until(b.ready)
    assert b.times("started") == [150]


@on_virtual_clock()
async def test_a_corrected_image_name_does_not_wait_for_the_back_off(b):
    b.runtime.behave("app:1", missing=True)
    await b.apply(pod())
    await sleep(100)
    await b.edit(POD, "app", lambda each: each["spec"]["containers"][0].update(image="app:2"))
    await b.until(b.ready, within=0.5)


@pytest.mark.parametrize(("policy", "pulls"), [("Always", 2), ("IfNotPresent", 1), ("Never", 1)])
@on_virtual_clock()
async def test_the_pull_policy_decides_whether_a_present_image_is_pulled(b, policy, pulls):
    await b.start(pod("first"))
    await b.start(pod(main={"imagePullPolicy": policy}))
    assert len(b.runtime.pulls) == pulls


@pytest.mark.parametrize(
    ("main", "reason"), [({"imagePullPolicy": "Never"}, "ErrImageNeverPull"), ({"image": "A:b:c"}, "InvalidImageName")]
)
@on_virtual_clock()
async def test_an_image_that_cannot_be_pulled_at_all_says_why(b, main, reason):
    await b.apply(pod(main=main))
    await sleep(1)
    assert (b.waiting()["reason"], b.runtime.pulls) == (reason, [])


@on_virtual_clock()
async def test_pull_secrets_come_from_the_service_account(b):
    account = manifest("ServiceAccount", "puller", imagePullSecrets=[{"name": "login"}])
    await b.start(login("login"), account, pod(serviceAccountName="puller"))
    assert b.runtime.pulls == [("app:1", [b"{}"])]


@on_virtual_clock()
async def test_a_pull_secret_that_appears_is_tried_at_once(b):
    b.runtime.behave("app:1", missing=True)
    await b.apply(pod(imagePullSecrets=[{"name": "login"}]))
    await sleep(100)
    assert "(login)" in b.events("FailedToRetrieveImagePullSecret")[0]
    b.runtime.behave("app:1")
    await b.apply(login("login"))
    await b.until(b.ready, within=0.5)
