"""All that is known of one kernel's structure, each part read when it is first asked for."""

from dataclasses import dataclass
from functools import cached_property

from ktui.source.anatomy.actions import Space
from ktui.source.anatomy.body import Body
from ktui.source.anatomy.flow import DataBuffer, Guard, read_buffers, read_guards
from ktui.source.anatomy.launch_config import LaunchConfig, Setting, read_launch, read_settings


@dataclass(frozen=True, eq=False)
class Survey(Body):
    @cached_property
    def settings(self) -> dict[str, Setting]:
        return read_settings(self)

    @cached_property
    def launch(self) -> LaunchConfig | None:
        return read_launch(self, self.settings)

    @cached_property
    def buffers(self) -> tuple[DataBuffer, ...]:
        return read_buffers(self)

    @cached_property
    def guards(self) -> tuple[Guard, ...]:
        return read_guards(self)

    def buffers_in(self, space: Space) -> list[DataBuffer]:
        return [each for each in self.buffers if each.place.space is space]

    @property
    def shared_bytes(self) -> int | None:
        sizes = [each.size_bytes for each in self.buffers_in(Space.SHARED)]
        return sum(filter(None, sizes)) if sizes and all(sizes) else None

    def spelt(self, expression: str) -> str:
        """A constant with its value, if it has one."""
        return self.settings[expression].text if expression in self.settings else expression
