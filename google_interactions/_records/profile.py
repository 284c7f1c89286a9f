"""What a model or a dialect is known to support."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Profile:
    """The capabilities of a model or a dialect. None means unknown, which is allowed."""

    function_calling: bool | None = None
    hosted_tools: bool | None = None
    structured_output: bool | None = None
    reasoning: bool | None = None
    vision: bool | None = None
    streaming: bool | None = None
    structured_output_with_tools: bool | None = None
    hosted_tools_with_functions: bool | None = None
    thinking_levels: Sequence[str] | None = None
    image_output: bool | None = None
    audio_output: bool | None = None
