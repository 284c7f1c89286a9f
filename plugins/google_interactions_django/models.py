"""The store's tables. Read and change them through a `Chat`, which keeps them consistent."""

from django.db import models

from .fields import ShortBinaryField


class Conversation(models.Model):
    """A conversation. Its id is bytes, since text columns cannot compare all ids exactly."""

    digest = models.CharField(primary_key=True, max_length=64)
    id_bytes = models.BinaryField()
    id_start = ShortBinaryField(default=b"")
    revision = models.PositiveBigIntegerField()
    entry_count = models.PositiveIntegerField()
    sort_key = ShortBinaryField(null=True)
    status_key = ShortBinaryField(null=True)

    class Meta:
        indexes = [
            models.Index(fields=["id_start"], name="google_interactions_ids"),
            models.Index(fields=["sort_key"], name="google_interactions_recent"),
            models.Index(fields=["status_key"], name="google_interactions_statuses"),
        ]


class StoredEntry(models.Model):
    """One item of a conversation: a turn, a piece of a running answer, or the head."""

    pk = models.CompositePrimaryKey("conversation", "position")
    conversation = models.ForeignKey(
        Conversation, models.CASCADE, related_name="entries", db_index=False
    )
    position = models.PositiveIntegerField()
    data = models.BinaryField()

    class Meta:
        db_table = "google_interactions_turn"
        default_permissions = ()


class StoredAttachment(models.Model):
    """A large value, which is kept once however many entries use it."""

    digest = models.CharField(primary_key=True, max_length=64)
    data = models.BinaryField()

    class Meta:
        db_table = "google_interactions_attachment"
        default_permissions = ()


class AttachmentUse(models.Model):
    """Says that the entry at `position` of the conversation `digest` uses an attachment."""

    pk = models.CompositePrimaryKey("digest", "position", "attachment")
    digest = models.CharField(max_length=64)
    position = models.PositiveIntegerField()
    attachment = models.CharField(max_length=64)

    class Meta:
        db_table = "google_interactions_use"
        default_permissions = ()
        indexes = [models.Index(fields=["attachment"], name="google_interactions_users")]
