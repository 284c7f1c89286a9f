import subprocess
import sys

import pytest

import google_interactions
from google_interactions import dialect_kit

CORE = """
    IDENTITY_SCHEMA_VERSION RESULT_SCHEMA_VERSION APIError AuditError AuthenticationError
    BlockedError CapabilityError Chat ChatInput Citation Client ClosedError ConflictError
    Continuation Deadline DeadlineError Dialect Event Function History HostedTool HostedUse
    Input InteractionsError Media MemoryStore Message Model Options OutputError PluginError
    Profile ProtocolError QuotaError RateLimitError Reply Request RequestError Resume RunOptions
    ServerError Store StoreError Stream Text TextDelta ThoughtDelta Tool ToolCall
    ToolChoiceError ToolError ToolLoopError ToolResult TransportError TypeSchema Usage WireRequest
    BudgetError
    ToolSet hide_parameters needs_approval
    ContextLengthError
    AudioDelta MediaOptions MissingFileError
    SignatureError
    Credential
    HTTPResponse Metered
    Answer Send
    InlineFile Link
    Charge estimate_tokens is_lazy_text
    Delta Reask
    current_deadline
    ContextKey
    TurnStream
    Selection
    PartialOutput PastTurns
    Conversation
    Turn
    CallRecord
    BusyError PendingCallsError
    __version__ dumps hookimpl import_extra loads
"""
DIALECT_KIT = """
    duration is_vertex model_path output_modalities vertex_tier_headers with_wire_options
    Assembler Content Dialect Encoded Outcome decode_json encode_json expect expect_base64
    expect_count locate_citations merge_json optional service_error skim_json
    SurrogateJoiner holds_reference
"""


@pytest.mark.parametrize(
    ("module", "names"), [(google_interactions, CORE), (dialect_kit, DIALECT_KIT)]
)
def test_the_public_names(module, names):
    assert sorted(module.__all__) == sorted(names.split())
    exposed = {name for name in dir(module) if not name.startswith("_")} - {
        "dialect_kit",
        "store_kit",
    }
    assert exposed == set(names.split()) - {"__version__"}
    assert all(hasattr(module, name) for name in exposed)


def test_a_first_call_imports_nothing_that_it_does_not_use(gemini):
    gemini.script("a")
    program = "import sys, google_interactions as g; g.Client().model('m').generate('Hi')"
    program += "; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    heavy = "asyncio marshmallow sqlite3 pydantic django sqlalchemy redis opentelemetry yaml click"
    assert "google_interactions_audit" in loaded
    assert not set(heavy.split()).intersection(loaded)
    parts = ("_chat", "_turn.state", "_records.links")
    unused = tuple(f"google_interactions.{part}" for part in parts)
    assert not [name for name in loaded if name.startswith(unused)]
