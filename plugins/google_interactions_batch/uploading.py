"""Accounts for `Uploads` when the input is checked, since it sends large files by reference."""

from dataclasses import replace

from google_interactions import Media, Model
from google_interactions_files import Uploads

from .prompts import Prompt


def as_sent(prompt: Prompt, model: Model) -> Prompt:
    """Return the prompt with a reference in place of each attachment that will be uploaded.

    `Model.prepare` does not run `Uploads`, and so would refuse a file too large to go inline.
    """
    if not prompt.attachments:
        return prompt
    limits = [each.over for each in model.client.plugins.values() if isinstance(each, Uploads)]

    def reference(media: Media) -> Media:
        if not limits or media.size <= min(limits) or media.as_text() is not None:
            return media
        uri = f"{model.client.base_url}/files/not-yet-uploaded"
        return Media(kind=media.kind, mime_type=media.mime_type, uri=uri, **media.options)

    return replace(prompt, attachments=tuple(map(reference, prompt.attachments)))
