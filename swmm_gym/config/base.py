"""What all parts of the config share: strictness, value types and short error messages."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Self, TypeVar, get_args

import pydantic
from pydantic import AfterValidator, BeforeValidator, Field

from swmm_gym.errors import ConfigError, unknown

T = TypeVar("T")


class Settings(pydantic.BaseModel):
    """A frozen group of keys that accepts no others."""

    model_config = pydantic.ConfigDict(
        frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True
    )

    @pydantic.model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if isinstance(given, cls):
            return given
        if not isinstance(given, Mapping):
            keys = ", ".join(f"{key}: ..." for key in list(cls.model_fields)[:2])
            raise ValueError(f"expected {{{keys}}}, or {{}} for the defaults, not {given!r:.60}")
        for key in given:
            if key not in cls.model_fields:
                raise ValueError(cls._misplaced(key) or unknown("key", key, cls.model_fields))
        return {key: value for key, value in given.items() if value is not None}

    @classmethod
    def _misplaced(cls, key: str) -> str | None:
        for name, field in cls.model_fields.items():
            for kind in (field.annotation, *get_args(field.annotation)):
                if key in getattr(kind, "model_fields", ()):
                    return f"no key {key!r} here; indent it under {name}"
        return None

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        """Validate `given`, in which None means the default."""
        try:
            return cls.model_validate(given)
        except pydantic.ValidationError as error:
            raise ConfigError("\n".join(map(_describe, error.errors()))) from None


def _describe(problem: Mapping[str, Any]) -> str:
    # Brackets mark the names that pydantic gives to the members of a union.
    where = ".".join(str(part) for part in problem["loc"] if "[" not in str(part))
    message = problem["msg"].removeprefix("Value error, ")
    if problem["type"] not in ("value_error", "missing"):
        message += f", not {problem['input']!r:.60}"
    return f"{where}: {message}" if where else message


def _pair(value: Any) -> Any:
    if isinstance(value, str) and re.fullmatch(r"[\d.]+[ ,-]+(to )?[\d.]+", value):
        raise ValueError(f"a range is [low, high], not {value}")
    return value if isinstance(value, list | tuple) else (value, value)


def _ordered(pair: tuple[float, float]) -> tuple[float, float]:
    if pair[0] > pair[1]:
        raise ValueError(f"a range is [low, high], not {list(pair)}")
    return pair


AnyCase = BeforeValidator(lambda word: word.lower() if isinstance(word, str) else word)
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Fraction = Annotated[float, Field(ge=0, le=1)]
Seconds = Annotated[int, Field(gt=0, le=366 * 86400)]
Hours = Annotated[float, Field(ge=0, le=366 * 24)]
# [low, high], or one number for both.
Range = Annotated[tuple[T, T], BeforeValidator(_pair), AfterValidator(_ordered)]
