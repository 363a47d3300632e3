"""A workload's pod as the fixes so far have left it, beside what its pods were seen to do."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from math import inf
from typing import Any, NamedTuple

from releve.drill.evidence.causes import Cause, Loss
from releve.drill.evidence.containers import ContainerRun, Process, ProcessTree
from releve.drill.evidence.pods import PodTimeline
from releve.drill.fixes.inputs import Fix, FixInputs, container_in
from releve.model.kinds import CONFIG_MAP
from releve.model.objects import clone
from releve.model.types.meta import Fields, Json
from releve.model.workloads import pod_spec
from releve.release.commands import command_line, server_in, words_of
from releve.release.objects import Entry
from releve.release.pre_stop import pre_stop_of
from releve.release.references import configuration_of
from releve.release.servers import Server, server_running

Edit = Callable[[Json], None]


class ConfigFile(NamedTuple):
    config_map: Entry
    name: str
    text: str


class PodDraft:
    def __init__(self, inputs: FixInputs, entry: Entry, losses: Sequence[Loss] = ()) -> None:
        self.inputs, self.entry, self.losses = inputs, entry, losses
        self._workload = inputs.drafts.setdefault(entry, clone(entry.stored))
        self._release = inputs.new if inputs.new.counterpart(entry) is entry else inputs.old
        self._edits: list[Edit] = []
        port = inputs.port.counterpart(self._release) or inputs.port
        self.listener = port.listener(entry)

    @property
    def spec(self) -> Any:
        return pod_spec(self._workload)

    @property
    def front(self) -> Json:
        """The container that the Service's port ends in."""
        return container_in(self._workload, self.listener.container["name"])

    @property
    def stopped(self) -> PodTimeline:
        """One of its pods that lost requests as it stopped."""
        blamed = {suspect.pod for loss in self.losses for suspect in loss.suspects}
        return max(
            self.inputs.service.histories.values(),
            key=lambda each: (each.workload == str(self.entry), each.at("deleted") < inf, each.name in blamed),
        )

    def run_of(self, container: Fields) -> ContainerRun:
        """Without what was seen of a command or a hook that this draft does not have."""
        release, name = self.inputs.new if self.stopped.is_new else self.inputs.old, container["name"]
        spec = pod_spec((release.counterpart(self.entry) or self.entry).stored)
        ran: Json = next(
            (each for each in (*spec["containers"], *spec.get("initContainers", ())) if each["name"] == name), {}
        )
        run = self.stopped.runs[name]
        return replace(
            run,
            tree=run.tree if words_of(ran) == words_of(container) else None,
            hook_failure=run.hook_failure if pre_stop_of(ran) == pre_stop_of(container) else None,
        )

    def tree_of(self, container: Fields) -> ProcessTree | None:
        """As it was seen, whatever command this draft has."""
        return self.stopped.runs[container["name"]].tree

    def has_shell(self, container: Fields) -> bool:
        """It is taken to have one unless it was seen not to."""
        tree = self.tree_of(container)
        return not tree or tree.has_shell

    @property
    def line(self) -> list[Process]:
        """From the front's first process down to its server; empty if that was not seen."""
        return self._line_of(self.front)

    def _line_of(self, container: Fields) -> list[Process]:
        return tree.line_to(self.stopped.port) if (tree := self.tree_of(container)) else []

    @property
    def server(self) -> Server:
        return self.server_of(self.front)

    def server_of(self, container: Fields) -> Server:
        line = self._line_of(container)
        return server_running(command_line(line[-1].words)) if line else server_in(container)

    @property
    def is_on_host(self) -> bool:
        """Its pods ran as host processes, by a command that need not be the manifest's. Not every host shows them."""
        is_contained = any(run.tree and run.tree.is_in_container for run in self.stopped.runs.values())
        return self.inputs.timeline.is_traced and not is_contained

    @property
    def can_signal_itself(self) -> bool:
        """A hook of the front's has a shell, and sees no processes but that container's."""
        is_shared = self.is_on_host or self.spec.get("shareProcessNamespace") or self.spec.get("hostPID")
        return self.has_shell(self.front) and not is_shared

    @property
    def longest(self) -> float:
        """Of the requests, in seconds."""
        results = (each for service in {loss.service for loss in self.losses} for each in service.results)
        return max(
            (each.end - each.start for each in results if each.failure != "timeout" and not each.ends_stream), default=0
        )

    def config_files(self) -> Iterator[ConfigFile]:
        names = {name for kind, name in configuration_of(self.entry.stored) if kind is CONFIG_MAP}
        for each in self._release.of_kind(CONFIG_MAP):
            if each.key.name in names and each.key.namespace == self.entry.key.namespace:
                yield from (ConfigFile(each, *item) for item in each.stored.get("data", {}).items())

    def edit(self, edit: Edit) -> None:
        """It counts at once here, and goes into the diff of the next fix."""
        edit(self._workload)
        self._edits.append(edit)

    def set(self, container: Fields, **fields: object) -> None:
        """None removes a field."""

        def edit(workload: Json) -> None:
            target = container_in(workload, container["name"])
            target.update(clone(fields))
            for name in (name for name, value in fields.items() if value is None):
                del target[name]

        self.edit(edit)

    def set_hook(self, container: Fields, hook: Json) -> None:
        def edit(workload: Json) -> None:
            target = container_in(workload, container["name"])
            target["lifecycle"] = (target.get("lifecycle") or {}) | {"preStop": clone(hook)}

        self.edit(edit)

    def set_variable(self, container: Fields, name: str, value: str) -> None:
        def edit(workload: Json) -> None:
            target = container_in(workload, container["name"])
            variables = target["env"] = target.get("env") or []
            at = next((at for at, each in enumerate(variables) if each["name"] == name), len(variables))
            variables[at : at + 1] = [{"name": name, "value": value}]

        self.edit(edit)

    @property
    def is_edited(self) -> bool:
        return bool(self._edits)

    def fix(self, cause: Cause, advice: str) -> Fix:
        """With the edits since the last one as its diff."""
        edits, self._edits = self._edits, []

        def every_edit(workload: Json) -> None:
            for edit in edits:
                edit(workload)

        return self.inputs.change(cause, advice, self.entry, every_edit) if edits else Fix(cause, advice)

    def fix_file(self, cause: Cause, advice: str, file: ConfigFile, text: str) -> Fix:
        return self.inputs.change(cause, advice, file.config_map, lambda obj: obj["data"].update({file.name: text}))
