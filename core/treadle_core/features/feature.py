"""What a feature declares, and how that is put in force."""

from collections.abc import Sequence
from dataclasses import dataclass

from treadle_core.engine.request import Request, RequestPart
from treadle_core.frozen import Extensible, Frozen
from treadle_core.jobs.input_parts import INPUT_PARTS, InputPart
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
    # The name of its `JobHooks`, which only a job process imports.
    jobs: str

    @property
    def options(self) -> list[Option]:
        fields = (field for part in self.parts for field in part.model_fields.values())
        return [note for field in fields for note in field.metadata if isinstance(note, Option)]


def install(features: Sequence[Feature]) -> None:
    RULES[:] = (feature.rules for feature in features)
    bases: dict[type[Extensible], type[Frozen]] = {
        Loop: LoopPart,
        Spec: SpecPart,
        Request: RequestPart,
    }
    parts = [part for feature in features for part in feature.parts]
    for whole, base in bases.items():
        whole.part_types = [part for part in parts if issubclass(part, base)]
    INPUT_PARTS[:] = (part for part in parts if issubclass(part, InputPart))
