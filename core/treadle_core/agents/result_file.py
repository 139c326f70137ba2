"""The one JSON object that an agent may leave behind."""

from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from treadle_core.files import read_untrusted

MAX_BYTES = 1_000_000

Shape = TypeVar("Shape", bound=BaseModel)


class InvalidResultFile(Exception):
    """Why what an agent left is no answer."""


def read_answer(file: Path, shape: type[Shape], *, if_missing: str | None = None) -> Shape:
    written = read_untrusted(file, MAX_BYTES + 1) or b""
    if len(written) > MAX_BYTES:
        raise InvalidResultFile("Its result file is larger than 1 MB.")
    if not (text := written.decode("utf-8-sig", "replace").strip() or if_missing):
        raise InvalidResultFile("It wrote no result file.")
    try:
        return shape.model_validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
        if first["type"] == "json_invalid":
            raise InvalidResultFile("Its result file is not JSON.") from None
        key = ".".join(map(str, first["loc"])) or "its form"
        wrong = "is missing" if first["type"] == "missing" else f"is wrong: {first['msg'].lower()}"
        if first["type"] == "too_long":
            wrong = f"is too long: at most {first['ctx']['max_length']} fit"
        raise InvalidResultFile(f"Its result file cannot be used, since {key} {wrong}.") from None
