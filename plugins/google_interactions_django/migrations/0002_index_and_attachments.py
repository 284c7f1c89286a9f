"""Layout version 2. The store fills in `sort_key` and `status_key` when it first lists a page."""

from typing import Any

import django.db.models.deletion
from django.apps import apps as installed_apps
from django.db import migrations, models
from django.db.migrations.recorder import MigrationRecorder
from django.db.models.functions import Substr

from google_interactions_django.fields import ShortBinaryField


def conversations(apps: Any, schema_editor: Any) -> Any:
    model = apps.get_model("google_interactions", "Conversation")
    return model.objects.using(schema_editor.connection.alias)


def fill_id_start(apps: Any, schema_editor: Any) -> None:
    start = Substr("id_bytes", 1, 255, output_field=models.BinaryField())
    conversations(apps, schema_editor).filter(entry_count__gt=0).update(id_start=start)


def fill_id_start_in_hex(apps: Any, schema_editor: Any) -> None:
    rows = conversations(apps, schema_editor)
    for digest, id in list(rows.values_list("digest", "id_bytes")):
        rows.filter(digest=digest).update(id_start=bytes(id)[:127].hex())


def run_deferred_sql(apps: Any, schema_editor: Any) -> None:
    """With nothing left to run, Django records this migration in the same transaction.

    Otherwise a process killed in between would leave it applied, unrecorded and unable to rerun.
    """
    while schema_editor.deferred_sql:
        schema_editor.execute(schema_editor.deferred_sql.pop(0), None)


def add_content_types(apps: Any, schema_editor: Any) -> None:
    """Each `migrate` would otherwise add them as it ends, where two can collide."""
    if installed_apps.is_installed("django.contrib.contenttypes"):
        from django.contrib.contenttypes.management import create_contenttypes

        app, alias = (
            installed_apps.get_app_config("google_interactions"),
            schema_editor.connection.alias,
        )
        create_contenttypes(app, verbosity=0, using=alias, apps=apps)


HINTS = {"model_name": "conversation"}


class Migration(migrations.Migration):
    dependencies = [("google_interactions", "0001_initial")]

    def apply(self, project_state: Any, schema_editor: Any, collect_sql: bool = False) -> Any:
        """Wait for any other process that is applying this, and do nothing if one has."""
        if not collect_sql:
            records = MigrationRecorder(schema_editor.connection).migration_qs
            ours = records.filter(app=self.app_label)
            ours.update(name=models.F("name"))  # This locks the record of the first migration.
            if ours.filter(name=self.name).exists():
                return self.mutate_state(project_state, preserve=False)
        return super().apply(project_state, schema_editor, collect_sql)

    operations = [
        # Renaming the column fails every write by an older release that is still running.
        migrations.RenameField("conversation", "turn_count", "entry_count"),
        migrations.AlterField(
            "conversation", "id_start", models.CharField(default="", max_length=254)
        ),
        migrations.RunPython(migrations.RunPython.noop, fill_id_start_in_hex, hints=HINTS),
        migrations.RemoveField("conversation", "id_start"),
        migrations.AddField("conversation", "id_start", ShortBinaryField(default=b"")),
        migrations.AddField("conversation", "sort_key", ShortBinaryField(null=True)),
        migrations.AddField("conversation", "status_key", ShortBinaryField(null=True)),
        migrations.RunPython(fill_id_start, migrations.RunPython.noop, hints=HINTS),
        migrations.AddIndex(
            "conversation", models.Index(fields=["id_start"], name="google_interactions_ids")
        ),
        migrations.AddIndex(
            "conversation", models.Index(fields=["sort_key"], name="google_interactions_recent")
        ),
        migrations.AddIndex(
            "conversation",
            models.Index(fields=["status_key"], name="google_interactions_statuses"),
        ),
        # The model has a new name, and its table stays as it is.
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.AlterModelTable("turn", "google_interactions_turn"),
                migrations.RenameModel("Turn", "StoredEntry"),
                migrations.AlterModelOptions("storedentry", {"default_permissions": ()}),
                migrations.AlterField(
                    "storedentry",
                    "conversation",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="entries",
                        to="google_interactions.conversation",
                    ),
                ),
            ]
        ),
        migrations.CreateModel(
            name="StoredAttachment",
            fields=[
                ("digest", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("data", models.BinaryField()),
            ],
            options={"db_table": "google_interactions_attachment", "default_permissions": ()},
        ),
        migrations.CreateModel(
            name="AttachmentUse",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "digest",
                        "position",
                        "attachment",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("digest", models.CharField(max_length=64)),
                ("position", models.PositiveIntegerField()),
                ("attachment", models.CharField(max_length=64)),
            ],
            options={
                "db_table": "google_interactions_use",
                "default_permissions": (),
                "indexes": [models.Index(fields=["attachment"], name="google_interactions_users")],
            },
        ),
        migrations.RunPython(add_content_types, migrations.RunPython.noop, hints=HINTS),
        migrations.RunPython(run_deferred_sql, migrations.RunPython.noop, hints=HINTS),
    ]
