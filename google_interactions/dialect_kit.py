"""What a plugin needs in order to add a dialect or to audit one."""

from ._dialects.base import Assembler, Content, Dialect, Outcome
from ._dialects.service_errors import service_error
from ._dialects.shapes import expect, expect_base64, expect_count, holds_reference, optional
from ._dialects.surrogates import SurrogateJoiner
from ._json import Encoded, decode_json, encode_json, merge_json
from ._records.citations import locate_citations
from ._records.media_settings import duration, output_modalities, with_wire_options
from ._records.vertex import is_vertex, model_path, vertex_tier_headers
from ._skim import skim_json

__all__ = [
    "Assembler",
    "Content",
    "Dialect",
    "Encoded",
    "Outcome",
    "SurrogateJoiner",
    "decode_json",
    "duration",
    "encode_json",
    "expect",
    "expect_base64",
    "expect_count",
    "holds_reference",
    "is_vertex",
    "locate_citations",
    "merge_json",
    "model_path",
    "optional",
    "output_modalities",
    "service_error",
    "skim_json",
    "vertex_tier_headers",
    "with_wire_options",
]
