"""What a user may set differently in a KernelBench problem or a GPU MODE task."""

import ast
from collections.abc import Collection, Iterable
from typing import Annotated, Any, Literal

import msgspec

from ktui.errors import InputError
from ktui.language import tr

Size = int | float | bool | str | tuple[int, ...]


class Overrides(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A kernel's `problem` table in `ktui.toml`. Only `sizes` applies to a GPU MODE task."""

    sizes: dict[str, Size] = {}
    dtype: Literal["fp32", "fp16", "bf16"] | None = None
    tolerance: Annotated[float, msgspec.Meta(ge=0, lt=1e9)] | None = None
    own_inputs: bool = False

    @classmethod
    def typed(cls, sizes: Iterable[str], **others: Any) -> "Overrides":
        """The overrides that a command line gives, where a size is `NAME=VALUE`."""
        try:
            return msgspec.convert({"sizes": dict(map(_size, sizes)), **others}, cls)
        except msgspec.ValidationError as error:
            raise InputError(str(error)) from error

    def flags(self) -> list[str]:
        """The command line's options that would set the same."""
        flags = [f"--size={name}={value!r}" for name, value in self.sizes.items()]
        if self.dtype:
            flags.append(f"--dtype={self.dtype}")
        if self.tolerance is not None:
            flags.append(f"--tolerance={self.tolerance}")
        if self.own_inputs:
            flags.append("--own-inputs")
        return flags

    def require_sizes_among(self, known: Collection[str], file: str) -> None:
        """Refuse a size that `file` does not have."""
        if unknown := self.sizes.keys() - known:
            raise InputError(
                tr(
                    "{file} has no size {name}. It has: {known}.",
                    file=file,
                    name=min(unknown),
                    known=", ".join(known) or tr("none"),
                )
            )


UNCHANGED = Overrides()


def _size(text: str) -> tuple[str, Size]:
    name, _, value = (part.strip() for part in text.partition("="))
    try:
        return name, msgspec.convert(ast.literal_eval(value), Size)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError) as error:
        if value.isidentifier():
            return name, value
        raise InputError(
            tr("{text!r} is no size, such as batch_size=16 or shape=(8,64).", text=text)
        ) from error
