"""Files and addresses that go with a prompt."""

import re

from google_interactions import Media, RequestError

_ADDRESS = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://|data:[^,]*,")
_WITH_TYPE = re.compile(r"(?P<source>.+);type=(?P<mime_type>.+)")


def attachment(text: str) -> Media:
    """Read `PATH` or `URL`, either of which may end in `;type=MIME`."""
    typed = _WITH_TYPE.fullmatch(text)
    source, mime_type = typed.groups() if typed else (text, None)
    try:
        media = (Media.from_uri if _ADDRESS.match(source) else Media.from_path)(source, mime_type)
        media.as_text()  # A text file in the wrong encoding fails here, where its name is known.
    except RequestError as error:
        advice = re.sub(
            r'mime_type=(?:"(.+)")?', lambda found: _typed(source, found[1]), str(error)
        )
        raise RequestError(advice) from None
    return media


def _typed(source: str, mime_type: str | None) -> str:
    return f"'{source};type={mime_type or 'MIME'}'"
