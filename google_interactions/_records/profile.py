"""What a model or a dialect is known to support."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Profile:
    """The capabilities of a model or a dialect. None means unknown, which is allowed."""

    function_calling: bool | None = None
    """Whether the model can call your functions."""
    hosted_tools: bool | None = None
    """Whether the model can use the tools that Google runs."""
    structured_output: bool | None = None
    """Whether the model takes `output=`."""
    reasoning: bool | None = None
    """Whether the model takes the thinking options."""
    vision: bool | None = None
    """Whether the model takes images and video as input."""
    streaming: bool | None = None
    """Whether the model can stream its reply."""
    structured_output_with_tools: bool | None = None
    """Whether one request can have both `output=` and tools."""
    hosted_tools_with_functions: bool | None = None
    """Whether one request can have both hosted tools and functions."""
    thinking_levels: Sequence[str] | None = None
    """The values that `thinking_level` may have."""
    image_output: bool | None = None
    """Whether the model can generate images."""
    audio_output: bool | None = None
    """Whether the model can generate speech."""
