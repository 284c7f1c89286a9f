"""MIME types: the service's spellings, and how to find the type of a file.

The standard `mimetypes` module is not used. It reads the machine's own tables, so one file would
get different types on different machines.
"""

import codecs
import os
import re

_OFFICE = "application/vnd.openxmlformats-officedocument"
_OPEN_DOCUMENT = "application/vnd.oasis.opendocument"

# The first ending of each type is the one that a saved file gets.
_ENDINGS = {
    **{f"image/{name}": f".{name}" for name in ("png", "webp", "heic", "heif", "gif", "bmp")},
    **{f"audio/{name}": f".{name}" for name in ("wav", "aac", "flac", "m4a", "opus")},
    **{f"video/{name}": f".{name}" for name in ("mov", "avi", "webm", "wmv")},
    "image/jpeg": ".jpg .jpeg .jpe .jfif",
    "image/tiff": ".tiff .tif",
    "image/avif": ".avif",
    "image/svg+xml": ".svg",
    "audio/mpeg": ".mp3 .mpga",
    "audio/aiff": ".aiff .aif",
    "audio/ogg": ".ogg .oga",
    "audio/webm": ".weba",
    "video/mp4": ".mp4 .m4v",
    "video/mpeg": ".mpeg .mpg",
    "video/x-flv": ".flv",
    "video/3gpp": ".3gp .3gpp",
    "video/x-matroska": ".mkv",
    "application/pdf": ".pdf",
    "application/msword": ".doc",
    "application/vnd.ms-excel": ".xls",
    "application/vnd.ms-powerpoint": ".ppt",
    f"{_OFFICE}.wordprocessingml.document": ".docx",
    f"{_OFFICE}.wordprocessingml.template": ".dotx",
    f"{_OFFICE}.spreadsheetml.sheet": ".xlsx",
    f"{_OFFICE}.presentationml.presentation": ".pptx",
    f"{_OPEN_DOCUMENT}.text": ".odt",
    f"{_OPEN_DOCUMENT}.spreadsheet": ".ods",
    f"{_OPEN_DOCUMENT}.presentation": ".odp",
    # A local text file is recognised by its content. These serve URLs, which have only a name.
    "text/plain": ".txt .log .ini .toml .yaml .yml .jsonl .rst .ts .rs .go .rb .sh .sql .c .h",
    "text/markdown": ".md",
    "text/csv": ".csv",
    "text/tab-separated-values": ".tsv",
    "text/html": ".html .htm",
    "text/css": ".css",
    "text/javascript": ".js .mjs",
    "text/x-python": ".py",
    "text/xml": ".xml",
    "text/rtf": ".rtf",
    "application/json": ".json",
}
_TYPES_BY_ENDING = {ending: name for name, each in _ENDINGS.items() for ending in each.split()}

# What browsers, operating systems and other libraries call the types that the service takes.
_OTHER_SPELLINGS = {
    "image/jpeg": "image/jpg image/pjpeg image/jfif",
    "image/png": "image/x-png",
    "image/bmp": "image/x-bmp image/x-ms-bmp",
    "image/tiff": "image/tif image/x-tiff",
    "audio/wav": "audio/x-wav audio/wave audio/x-wave audio/vnd.wave audio/x-pn-wav",
    "audio/mpeg": "audio/x-mp3 audio/x-mpeg audio/mpeg3 audio/x-mpeg-3 audio/mpg audio/mpga",
    "audio/m4a": "audio/mp4 audio/x-m4a audio/mp4a-latm",
    "audio/aiff": "audio/x-aiff audio/aif",
    "audio/aac": "audio/x-aac audio/vnd.dlna.adts",
    "audio/flac": "audio/x-flac",
    "audio/ogg": "application/ogg audio/x-ogg audio/vorbis audio/x-vorbis+ogg audio/x-opus+ogg",
    "video/mp4": "video/x-m4v video/m4v",
    "video/mov": "video/quicktime",
    "video/avi": "video/x-msvideo video/msvideo video/vnd.avi",
    "video/wmv": "video/x-ms-wmv",
    "video/x-flv": "video/flv",
    "video/3gpp": "video/3gp",
    "application/pdf": "application/x-pdf application/acrobat",
    "text/csv": "application/csv",
}
_SPELLINGS = {other: name for name, each in _OTHER_SPELLINGS.items() for other in each.split()}

_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBP",
    "image/heic": rb"....ftyphei[cx]",
    "audio/wav": rb"RIFF....WAVE",
    "audio/mpeg": rb"ID3[\x02-\x04]|\xff[\xfb\xf3]",
    "audio/ogg": rb"OggS\0",
    "audio/flac": rb"fLaC[\0\x80]",
    "audio/m4a": rb"....ftypM4A",
    "video/mp4": rb"....ftyp(iso|mp4)",
    "application/pdf": rb"%PDF-",
}
_TEXT_SUBTYPES = {
    *("json", "xml", "rtf", "yaml", "toml", "sql", "jsonl", "graphql"),
    *("javascript", "ecmascript", "typescript", "x-yaml", "x-ndjson"),
}
# Browsers go by the ending, and give these types to TypeScript, to go.mod and, on Windows, to CSV.
_ALSO_GIVEN_TO_TEXT = (
    *("video/mp2t", "video/vnd.dlna.mpeg-tts"),
    *("audio/x-mod", "application/vnd.ms-excel"),
)
# UTF-32 is first, since its little-endian mark begins with UTF-16's.
_BYTE_ORDER_MARKS = {
    "utf-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE),
    "utf-16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
}

HEAD_BYTES = 8000
"""How much of a file's start `type_by_content` and `looks_like_text` read."""
UNKNOWN_TYPE = "application/octet-stream"
PCM_TYPES = ("audio/l16", "audio/pcm")


def base_type(mime_type: str | None) -> str:
    """Return the type in lower case and without its parameters."""
    return (mime_type or "").partition(";")[0].strip().lower()


def parameter(mime_type: str | None, name: str) -> str | None:
    found = re.search(rf';\s*{name}\s*=\s*"?([^";\s]+)', mime_type or "", re.IGNORECASE)
    return found[1] if found else None


def standard_spelling(mime_type: str) -> str:
    """Return the service's name for a type. Only an encoding or a sample rate stays after it."""
    base = base_type(mime_type)
    if base in PCM_TYPES:
        return mime_type
    base = _SPELLINGS.get(base, base)
    charset = parameter(mime_type, "charset")
    needs_charset = is_text(base) if base in _ENDINGS else may_be_text(base)
    return f"{base}; charset={charset}" if charset and needs_charset else base


def is_known_recording_or_image(mime_type: str) -> bool:
    base = base_type(standard_spelling(mime_type))
    return base.startswith(("image/", "audio/", "video/")) and base in (*_ENDINGS, *PCM_TYPES)


def is_text(base: str) -> bool:
    major, _, subtype = base.partition("/")
    return major == "text" or subtype.rpartition("+")[2] in _TEXT_SUBTYPES


def may_be_text(base: str) -> bool:
    """Whether the type is text, or is one such as `application/node` whose content must decide."""
    if is_text(base) or base in _ALSO_GIVEN_TO_TEXT:
        return True
    is_binary = base.startswith(("image/", "audio/", "video/")) or base in _ENDINGS
    return not is_binary and base not in ("", UNKNOWN_TYPE)


def marked_encoding(data: bytes) -> str | None:
    """Return UTF-16 or UTF-32, if the data begins with its byte order mark."""
    return next((name for name, marks in _BYTE_ORDER_MARKS.items() if data.startswith(marks)), None)


def looks_like_text(data: bytes) -> bool:
    return marked_encoding(data) is not None or b"\0" not in data[:HEAD_BYTES]


def type_by_name(name: str) -> str | None:
    return _TYPES_BY_ENDING.get(os.path.splitext(name)[1].lower())


def type_by_content(data: bytes) -> str | None:
    for name, signature in _SIGNATURES.items():
        if re.match(signature, data, re.DOTALL):
            return name
    return "text/plain" if looks_like_text(data) else None


def ending_for(mime_type: str | None) -> str:
    base = base_type(mime_type)
    base = {"audio/mp3": "audio/mpeg", "video/mpg": "video/mpeg"}.get(base, base)
    return _ENDINGS.get(base, ".txt" if is_text(base) else ".bin").split()[0]
