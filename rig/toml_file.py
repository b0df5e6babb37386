"""TOML files that people type, with errors that say what to change."""

import sys
from difflib import get_close_matches
from pathlib import Path
from typing import Any, ClassVar, get_args

from pydantic import BaseModel, ConfigDict, ValidationError
from typing_extensions import Self  # a camera's own environment may have Python 3.10

from .errors import HoloflowError

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


class Table(BaseModel):
    """One table of a TOML file, which refuses unknown keys and values of the wrong type."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, strict=True)


class Document(Table):
    """A whole TOML file, which reads itself and names the key that is at fault."""

    kind: ClassVar[str]  # what the user calls it

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read and check a file. Paths in it count from its folder."""
        try:
            text = Path(path).read_text(encoding="utf-8-sig")
        except OSError as error:
            raise HoloflowError(f"Cannot read the {cls.kind} {path}: {error.strerror}") from None
        except UnicodeDecodeError:
            raise HoloflowError(f"The {cls.kind} {path} is not UTF-8 text: save it as UTF-8") from None
        return cls.from_toml(text, origin=str(path), folder=Path(path).parent)

    @classmethod
    def from_toml(cls, text: str, origin: str = "rig", folder: Path | None = None) -> Self:
        """Read and check TOML text. Errors name it as `origin`, and paths in it count from `folder`."""
        try:
            return cls.from_tables(tomllib.loads(text), origin, folder)
        except tomllib.TOMLDecodeError as error:
            raise HoloflowError(f"{origin} is not valid TOML: {error}") from None

    @classmethod
    def from_tables(cls, tables: dict[str, Any], origin: str = "rig", folder: Path | None = None) -> Self:
        """Check tables that are already parsed."""
        try:
            return cls.model_validate(tables, context=folder)
        except ValidationError as error:
            # A misspelt key is also a missing one, and the spelling is the cause.
            first = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
            raise HoloflowError(f"{origin}: {_explain(first, cls)}") from None

    def varied(self, **values: Any) -> Self:
        """Return a copy with these keys changed, whichever table each is in."""
        tables = self.model_dump()
        for key, value in values.items():
            next((it for it in tables.values() if isinstance(it, dict) and key in it), tables)[key] = value
        return self.from_tables(tables, self.kind)


def _explain(problem: Any, model: type[Document]) -> str:
    key = ".".join(map(str, problem["loc"]))
    if problem["loc"][1:] == ("calibration",):
        return "the calibration line must stand above the first [table]"
    if problem["type"] == "extra_forbidden":
        known = {name: name for name in model.model_fields}
        for table, field in model.model_fields.items():
            for kind in (field.annotation, *get_args(field.annotation)):
                if isinstance(kind, type) and issubclass(kind, Table):
                    known |= {name: f"{table}.{name}" for name in kind.model_fields}
        nearest = get_close_matches(str(problem["loc"][-1]).lower(), known, n=1, cutoff=0)[0]
        return f"unknown key {key}; the nearest known one is {known[nearest]}"
    if problem["type"] == "missing":
        return f"{key} is missing"
    if key == "version" and isinstance(problem["input"], int):
        return f"{model.kind} version {problem['input']} needs a newer holoflow"
    reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "must")
    if isinstance(problem["input"], dict):
        return reason
    return f"{key} = {problem['input']!r} {reason}"
