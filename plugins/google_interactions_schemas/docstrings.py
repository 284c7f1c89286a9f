"""A docstring in Google's, NumPy's or Sphinx's style, split into its prose and its parameters."""

import inspect
import re
import textwrap

_TITLES = r"(?:(?:Keyword|Other) )?(?:Args|Arguments|Parameters|Params)|Attributes"
_DEEPER = r"(?:\n+(?P=indent)[ ]+\S.*)"
_UNDERLINE = r"\n[ ]*-{3,}[ ]*$"

_NUMPY = re.compile(
    rf"^[ ]*(?:{_TITLES}){_UNDERLINE}(?P<body>(?:\n(?!.+{_UNDERLINE}).*)*)", re.M | re.I
)
# Entries that are not indented, as when the title opens the docstring, end at a blank line.
_GOOGLE = re.compile(
    rf"^(?P<indent>[ ]*)(?:{_TITLES}):[ ]*$(?P<body>{_DEEPER}+|(?:\n.+)+)", re.M | re.I
)
_SPHINX = re.compile(
    r"^(?P<indent>[ ]*):(?P<role>param|parameter|arg|argument|key|keyword|ivar|var|type|vartype) "
    rf"(?:[^:\n]* )?(?P<names>[\\*\w]+):(?P<text>.*{_DEEPER}*)\n?",
    re.M,
)
_NUMPY_ENTRY = re.compile(r"^(?P<names>[*\w][*\w, ]*)(?::.*)?(?P<text>(?:\n+[ ]+.*)*)", re.M)
_GOOGLE_ENTRY = re.compile(
    r"^(?:[-*] )?`?(?P<names>[*\w]+)`?[ ]*(?:\(.*?\))?[ ]*:(?P<text>.*(?:\n+[ ]+.*)*)", re.M
)


def split_docstring(doc: str | None) -> tuple[str, dict[str, str]]:
    """Return the text without its parameter sections, and the description of each parameter."""
    text = inspect.cleandoc(doc or "")
    entries = [entry for entry in _SPHINX.finditer(text) if not entry["role"].endswith("type")]
    text = _SPHINX.sub("", text)
    for section, entry in ((_NUMPY, _NUMPY_ENTRY), (_GOOGLE, _GOOGLE_ENTRY)):
        for found in section.finditer(text):
            entries += entry.finditer(textwrap.dedent(found["body"]))
        text = section.sub("", text)
    described = {
        name.strip(): " ".join(entry["text"].split())
        for entry in entries
        for name in entry["names"].split(",")
    }
    return re.sub(r"\n{3,}", "\n\n", text).strip(), described


def own_docstring(cls: type) -> str | None:
    """Return what the author wrote: not a base's text, nor the signature that a dataclass gets."""
    doc = vars(cls).get("__doc__")
    return None if not doc or doc.startswith(f"{cls.__name__}(") else doc
