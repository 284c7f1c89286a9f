"""Rewords the library's messages for the command line, where options are flags."""

import re

from google_interactions import APIError

_SAME_NAME = (
    "aspect_ratio image_size max_history_tokens summarize voice "
    "attach_from concurrency encoding extra id_column limit max_cost max_output_tokens max_retries "
    "quotes reasks seed service_tier sheet skip_bad_rows temperature template thinking_level "
    "thinking_summaries timeout tool_choice top_p window"
)
_FLAGS = {
    **{name: "--" + name.replace("_", "-") for name in _SAME_NAME.split()},
    "attach": "--attach-column",
    "labels": "--label",
    "modalities": "--modality",
    "output": "--schema",
    "safety_settings": "--safety",
    "stop_sequences": "--stop",
    "system_instruction": "--system",
    "tools": "--tool",
}
# A test provokes each of these messages, and fails if one no longer matches.
PHRASES = {
    r", or pass api_key=": "",
    r"override it: client\.model\(.*, profile=(\{.*\})\)": r"give the model's entry in a "
    r"--bindings file this line: profile: \1",
    r"InputFile\(path, (\w+=\w*)\.*\)": r"\1",
    r"\bquotes=False\b": "--no-quotes",
    r"Client\(plugins=\[Uploads.*, or --upload on the command line,": "--upload",
    r" For many smaller files, lower its over=\.": "",
    r" to Media\.from_uri\b": "",
    r"\. For a file, use Media\.from_path": "",
    r": pass mime_type=$": ". Give the file its usual ending",
    r", or name its encoding, as in mime_type=.*": "",
    r"\bsummarize needs\b": "--summarize needs",
    r"\bmax_rounds=(\d+)": r"\1 requests",
    r"\. To go on with a conversation, pass continuation=.*": "",
    r", or give the dollars for a million tokens: Budget.*": "",
    r"\bextra collides\b": "--extra collides",
    r"\bits (model|dialect) setting\b": r"its --\1 setting",
}
# The advice that the library adds to the service's own messages.
_ADVICE = {
    "give model.chat() max_history_tokens=, with summarize=True": "give --max-history-tokens, "
    "with --summarize",
    "chat.repair(error)": "/repair",
}
# Quoted text is matched first and left alone, because it is the user's own.
_OPTION = re.compile(
    r"""(?<!\w)'[^'\n]*'|"[^"\n]*"|(?<![\w./\\-])(?P<name>[a-z_]+)"""
    r"(?P<end>=True|=|(?![\w./\\-]))"
)


def describe_error(error: BaseException) -> str:
    """Return an error's message. The service's own words are left as they are."""
    message = str(error)
    if not isinstance(error, APIError):
        return with_flags(message)
    for advice, reworded in _ADVICE.items():
        message = message.replace(advice, reworded)
    return message


def with_flags(message: str) -> str:
    """Turn `top_p must be` into `--top-p must be`, and `give sheet=` into `give --sheet`."""
    if message.startswith("Binding "):  # It concerns a YAML file, which uses the options' names.
        return message
    for phrase, replacement in PHRASES.items():
        message = re.sub(phrase, replacement, message, flags=re.MULTILINE)
    return _OPTION.sub(_as_flag, message)


def _as_flag(found: re.Match[str]) -> str:
    name, end, after = found["name"], found["end"], found.string[found.end() :]
    # A name such as `limit` is also an ordinary word.
    if name not in _FLAGS or not (
        end or "_" in name or after.startswith((" must be", " setting "))
    ):
        return found[0]
    return _FLAGS[name] + (" " if end == "=" and re.match(r"[\w']", after) else "")
