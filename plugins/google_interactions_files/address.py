"""The addresses of an upload. A session's address needs no key, so it is a secret itself."""

import logging
import re
from urllib.parse import urlsplit

from google_interactions import Credential, HTTPResponse, ProtocolError

_HEADER = "X-Goog-Upload-URL"
_SESSION_ID = re.compile(r"(?<=upload_id=)[^&\s\"']+")


def start_path(base_url: str) -> str:
    """Return the path at which an upload starts. `upload` goes before the API's version."""
    path = urlsplit(base_url).path
    return re.sub(r"/v\d+((alpha|beta)\d*)?(?=/|$)", r"/upload\g<0>", path, count=1) + "/files"


def session_url(base_url: str, started: HTTPResponse) -> str:
    """Return the address for a session's bytes, which is always on the client's own origin."""
    try:
        given = urlsplit(started.headers.get(_HEADER, ""))
    except ValueError:
        given = urlsplit("")
    if not given.path.startswith("/") or not re.fullmatch(r"[!-\[\]-~]+", given.path + given.query):
        raise ProtocolError(f"The service started an upload without a valid {_HEADER} header")
    # A gateway forwards Google's own address, which lacks the gateway's path prefix.
    own_path = start_path(base_url)
    path = own_path if own_path.endswith(given.path) else given.path
    url = urlsplit(base_url)._replace(path=path, query=given.query).geturl()
    logging.getLogger("urllib3.connectionpool").addFilter(_hide_session_id)
    return Credential(header=_HEADER, secret=url).secret  # This string's repr is redacted.


def _hide_session_id(record: logging.LogRecord) -> bool:
    """Redact the session's id from urllib3's debug log, which has every request's address."""
    message = record.getMessage()
    if _SESSION_ID.search(message):
        record.msg, record.args = _SESSION_ID.sub("[redacted]", message), ()
    return True
