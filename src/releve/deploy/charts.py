"""A chart stays Helm's: the user's helm renders it, writes it and takes it back.

Only its hooks are ours to run, since the rollouts and a canary come between them.
"""

import asyncio
import json
from contextlib import suppress
from dataclasses import dataclass

from releve.client.api import Client
from releve.failure import Failure
from releve.model.errors import ApiError
from releve.model.kinds import SECRET
from releve.model.manifests import Manifest
from releve.model.objects import Key, clone
from releve.model.paths import value_at
from releve.model.types.meta import Fields, Json
from releve.release.sources.helm import Chart, environment_for
from releve.release.sources.programs import output_of
from releve.release.tasks import at_most

_NAME, _NAMESPACE = "meta.helm.sh/release-name", "meta.helm.sh/release-namespace"
_SETTLING_SECONDS = 5


@dataclass(frozen=True)
class History:
    latest: int = 0  # of the revisions; 0 for none
    deployed: int = 0
    status: str = ""  # of the latest

    @property
    def is_installed(self) -> bool:
        """`helm uninstall --keep-history` leaves the revisions."""
        return bool(self.latest) and self.status != "uninstalled"


class HelmRelease:
    def __init__(self, client: Client, chart: Chart) -> None:
        self._client, self.chart, self.name = client, chart, chart.release
        self.history = History()
        self.manifests: list[Manifest] = []  # what an upgrade would write, and its hooks
        self.previous: list[Manifest] = []  # the same of the deployed revision
        self._overriding: list[str] = []

    async def read(self, rendered: list[Manifest]) -> None:
        """Unlike `rendered`, which is `helm template`'s, this knows the cluster: `lookup`, its version, its APIs."""
        upgrade, self.history = await asyncio.gather(self._dry_run(rendered), self._read_history())
        self.manifests = upgrade
        if revision := self.history.deployed:
            parts = [self._helm(["get", part, f"--revision={revision}"], "read") for part in ("manifest", "hooks")]
            self.previous = [each for text in await asyncio.gather(*parts) for each in self.chart.parse(text)]

    @property
    def is_current(self) -> bool:
        """Whether Helm's record already holds this very release."""
        new, old = (
            sorted(json.dumps(each.object, sort_keys=True) for each in side) for side in (self.manifests, self.previous)
        )
        return self.history.status == "deployed" and new == old

    async def upgrade(self) -> None:
        await self._run(self._upgrade("--no-hooks", *self._overriding), "upgrade")

    async def roll_back(self, to: History) -> bool:
        """False if there is nothing to take back, or nothing to go back to."""
        if not to.deployed or (await self._read_history()).latest == to.latest:
            return False
        await self._roll_back(to.deployed)
        return True

    async def unlock(self, before: History) -> None:
        """A helm that was killed leaves its revision pending, and Helm then refuses every upgrade."""
        async with at_most(_SETTLING_SECONDS):  # it may have outlived the deploy that started it
            while (await self._read_history()).status.startswith("pending"):
                await asyncio.sleep(0.5)
        now = await self._read_history()
        if not now.status.startswith("pending") or now.latest == before.latest:
            return
        if before.deployed:
            await self._roll_back(before.deployed)
        else:  # `helm uninstall` would delete volumes too. The next install adopts what this one made.
            await self._client.delete(
                SECRET, Key(self.chart.namespace, f"sh.helm.release.v1.{self.name}.v{now.latest}")
            )

    async def create_ahead(self, obj: Json) -> Json:
        """An object of the coming revision, written as Helm would, so that the upgrade adopts it. Raises ApiError."""
        owned = clone(obj)
        metadata = owned["metadata"]
        metadata["labels"] = (metadata.get("labels") or {}) | {"app.kubernetes.io/managed-by": "Helm"}
        metadata["annotations"] = (metadata.get("annotations") or {}) | {
            _NAME: self.name,
            _NAMESPACE: self.chart.namespace,
        }
        return await self._client.apply(owned, {"fieldManager": "helm"})

    async def _dry_run(self, rendered: list[Manifest]) -> list[Manifest]:
        try:
            release = json.loads(await self._run(self._upgrade("--dry-run=server", "--output=json"), "try"))
        except Failure:
            if await self._lacks_a_kind(rendered) and not (await self._read_history()).latest:
                return rendered  # Helm installs the definitions in crds/ only in a real run
            raise
        self._note_apply_method(release.get("apply_method"))
        hooks = (f"\n---\n# Source: {each['path']}\n{each['manifest']}" for each in release.get("hooks") or ())
        return self.chart.parse(release.get("manifest", "") + "".join(hooks))

    async def _lacks_a_kind(self, manifests: list[Manifest]) -> bool:
        with suppress(ApiError):
            return not all([await self._client.kind_for(each.object) for each in manifests])
        return False

    def _note_apply_method(self, method: str | None) -> None:
        """Helm 4 refuses to overwrite a field that `kubectl scale` or `edit` has set. A plain deploy does not."""
        self._overriding = ["--force-conflicts"] if method == "ssa" else []

    async def _roll_back(self, revision: int) -> None:
        metadata = json.loads(await self._helm(["get", "metadata", f"--revision={revision}", "--output=json"], "read"))
        self._note_apply_method(metadata.get("applyMethod"))
        await self._helm(["rollback", "--no-hooks", *self._overriding], "roll back", str(revision))

    async def _read_history(self) -> History:
        try:
            revisions = json.loads(await self._helm(["history", "--output=json"], "read"))
        except Failure as failure:
            if "release: not found" in str(failure):
                return History()
            raise
        deployed = [each["revision"] for each in revisions if each["status"] == "deployed"]
        return History(revisions[-1]["revision"], max(deployed, default=0), revisions[-1]["status"])

    def _upgrade(self, *flags: str) -> list[str]:
        """Given no values, Helm would otherwise keep those of the last revision."""
        return self.chart.command("upgrade", "--install", "--reset-values", *flags)

    async def _helm(self, words: list[str], verb: str, *arguments: str) -> str:
        return await self._run(
            ["helm", *words, f"--namespace={self.chart.namespace}", "--", self.name, *arguments], verb
        )

    async def _run(self, command: list[str], verb: str) -> str:
        purpose, environment = f"{verb} the Helm release {self.name}", environment_for(self._client.target)
        return await asyncio.to_thread(output_of, command, purpose, environment, self.chart.values.secrets)


def helm_release_of(live: Fields | None) -> str:
    return str(value_at(live, ("metadata", "annotations", _NAME)) or "")
