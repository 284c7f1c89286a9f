"""The store's tables. Read and change them through a `Chat`, which keeps the revision right."""

from django.db import models


class Conversation(models.Model):
    """Its id is any text, which no database's text column can hold and compare exactly."""

    digest = models.CharField(primary_key=True, max_length=64)
    id_bytes = models.BinaryField()
    id_start = models.CharField(max_length=254, db_index=True)  # In hex, for listing by prefix.
    revision = models.PositiveBigIntegerField()
    turn_count = models.PositiveIntegerField()


class Turn(models.Model):
    pk = models.CompositePrimaryKey("conversation", "position")
    conversation = models.ForeignKey(
        Conversation, models.CASCADE, related_name="turns", db_index=False
    )
    position = models.PositiveIntegerField()
    data = models.BinaryField()
