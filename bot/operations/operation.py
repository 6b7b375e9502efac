"""Declares an operation. Its route, schema, MCP tool and CLI call all come from its signature."""

import inspect
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Concatenate, Generic, ParamSpec, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model

from bot.core.refusals import Invalid
from storage.chat import Json

P = ParamSpec("P")
R = TypeVar("R")

LARGEST_BODY = 4_000_000
Number = Annotated[int, Field(ge=0, lt=2**53)]
Limit = Annotated[int, Field(ge=1, le=500, description="The most to return.")]


@dataclass(frozen=True)
class Operation(Generic[P, R]):
    function: Callable[Concatenate[Any, P], Awaitable[R]]
    method: str
    path: str
    """Empty for one that only the CLI on the bot's host can call."""
    mcp: bool

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def description(self) -> str:
        return " ".join((self.function.__doc__ or "").split())

    @cached_property
    def signature(self) -> inspect.Signature:
        return inspect.signature(self.function)

    @property
    def caller(self) -> Any:
        """The type of its first parameter, which decides the kind of token that it takes."""
        return next(iter(self.signature.parameters.values())).annotation

    @property
    def has_body(self) -> bool:
        return self.method in ("POST", "PUT")

    @cached_property
    def arguments(self) -> type[BaseModel]:
        """What a request may give. Keyword-only parameters are for chat, the console and tools alone."""
        fields: dict[str, Any] = {
            each.name: (each.annotation, ... if each.default is each.empty else each.default)
            for each in list(self.signature.parameters.values())[1:]
            if each.kind is not each.KEYWORD_ONLY
        }
        config = ConfigDict(extra="forbid", str_max_length=LARGEST_BODY, allow_inf_nan=False)
        return create_model(self.name, __config__=config, **fields)

    def checked(self, arguments: Json) -> Json:
        try:
            return dict(self.arguments.model_validate(arguments))
        except ValidationError as error:  # Never quotes a value, which may be a key.
            problems = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}." for each in error.errors()[:5])
            raise Invalid(" ".join(problems)) from None

    async def __call__(self, caller: object, /, *args: P.args, **kwargs: P.kwargs) -> R:
        return await self.function(caller, *args, **kwargs)

    async def run(self, caller: object, arguments: Json) -> R:
        function: Callable[..., Awaitable[R]] = self.function
        return await function(caller, **self.checked(arguments))


def operation(
    method: str = "", path: str = "", *, mcp: bool = False
) -> Callable[[Callable[Concatenate[Any, P], Awaitable[R]]], Operation[P, R]]:
    return lambda function: Operation(function, method, path, mcp)
