"""What every package's `config` module builds on. None of them imports JAX."""

import dataclasses
from typing import Annotated, Any, ClassVar

from annotated_types import Ge, Gt, Le, Lt

Count = Annotated[int, Ge(1), Lt(2**31)]
Natural = Annotated[int, Ge(0), Lt(2**31)]
Positive = Annotated[float, Gt(0)]
NonNegative = Annotated[float, Ge(0)]
Fraction = Annotated[float, Ge(0), Le(1)]


@dataclasses.dataclass(frozen=True)
class Settings:
    __pydantic_config__: ClassVar[Any] = {"extra": "forbid", "allow_inf_nan": False}
