"""The base of the JSON files that swmm_gym writes, each of which names its format's version."""

import json
from pathlib import Path
from typing import Any, ClassVar, Self

import pydantic

from swmm_gym.errors import ConfigError
from swmm_gym.files import read_bytes, write_atomically


class Record(pydantic.BaseModel):
    """A part of a stored file. Keys that it does not know are kept."""

    model_config = pydantic.ConfigDict(extra="allow", populate_by_name=True, defer_build=True)

    def to_dict(self) -> dict[str, Any]:
        """Return the keys that were given a value, as plain data."""
        return self.model_dump(by_alias=True, exclude_unset=True)


class StoredFile(Record):
    newest_format: ClassVar[int]

    format: int

    @classmethod
    def new(cls, **keys: Any) -> Self:
        return cls(format=cls.newest_format, **keys)

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            stored = json.loads(read_bytes(path))
            if (found := stored["format"]) > cls.newest_format:
                raise ConfigError(f"{path} has format {found}: upgrade swmm_gym to read it")
            return cls.model_validate(stored)
        except (json.JSONDecodeError, UnicodeError, KeyError, TypeError, pydantic.ValidationError):
            raise ConfigError(f"{path} is damaged, or is another kind of file") from None

    def write(self, path: Path) -> None:
        write_atomically(path, json.dumps(self.to_dict(), indent=1).encode())
