"""What a feature declares, and how that is put in force."""

from collections.abc import Sequence
from dataclasses import dataclass

from treadle_core.engine.request import Request, RequestPart
from treadle_core.frozen import Extensible, Frozen
from treadle_core.jobs.hooks import JOB_HOOKS, JobHooks
from treadle_core.jobs.job_input import InputPart, JobInput
from treadle_core.loop.hooks import RULES, Rules
from treadle_core.loop.model import Loop, LoopPart
from treadle_core.loop.spec import Spec, SpecPart
from treadle_core.options import Option


@dataclass(frozen=True)
class Feature:
    """Its jobs, reasons to wait, outcomes and events are the subclasses that its `state` has."""

    # What it adds to each loop, spec, request and job input.
    parts: tuple[type[Frozen], ...]
    rules: Rules
    jobs: JobHooks

    @property
    def options(self) -> list[Option]:
        fields = (field for part in self.parts for field in part.model_fields.values())
        return [note for field in fields for note in field.metadata if isinstance(note, Option)]


def install(features: Sequence[Feature]) -> None:
    RULES[:] = (feature.rules for feature in features)
    JOB_HOOKS[:] = (feature.jobs for feature in features)
    bases: dict[type[Extensible], type[Frozen]] = {
        Loop: LoopPart,
        Spec: SpecPart,
        Request: RequestPart,
        JobInput: InputPart,
    }
    for whole, base in bases.items():
        whole.part_types = [
            part for one in features for part in one.parts if issubclass(part, base)
        ]
