"""`google-interactions batch`."""

import logging
from pathlib import Path

import click

from google_interactions_batch import Batch, InputFile, Plan
from google_interactions_ratelimit import RateLimit

from .batch_progress import show_progress
from .flag_names import with_flags
from .model_choice import ModelChoice
from .options import FILE, model_options
from .terminal import TRUNCATED, one_line, write

_COUNT = click.IntRange(min=1)
_FOLDER = click.Path(file_okay=False, path_type=Path)


@click.command()
@click.argument("input", type=click.Path(exists=True, path_type=Path))
@click.option("--out", "-o", required=True, type=_FOLDER, help="The result directory.")
@click.option(
    "--export",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write each row with its answer to this .xlsx, .csv or .jsonl file.",
)
@click.option("--export-only", is_flag=True, help="Export the results so far, and send nothing.")
@click.option("--concurrency", type=_COUNT, default=8, show_default=True, help="Rows at a time.")
@click.option("--template", help="The prompt, with {column} where a row's value goes.")
@click.option("--template-file", type=FILE, help="A UTF-8 file that holds the template.")
@click.option("--attach-column", metavar="NAME", multiple=True, help="Files or URLs. Repeatable.")
@click.option("--attach-from", type=_FOLDER, help="Where the files lie, if not beside INPUT.")
@click.option("--encoding", default="utf-8", show_default=True, help="Of INPUT, such as cp1252.")
@click.option("--sheet", metavar="NAME", help="The sheet to read, if INPUT is a workbook.")
@click.option("--quotes/--no-quotes", default=None, help='Whether " encloses cells in INPUT.')
@click.option("--id-column", metavar="NAME", help="The column of ids, if it is not 'id'.")
@click.option("--skip-bad-rows", is_flag=True, help="Record bad rows as failures, and go on.")
@click.option("--limit", type=_COUNT, help="Keep to the first rows of INPUT.")
@click.option(
    "--dry-run", is_flag=True, help="Check the rows and estimate the cost. No key needed."
)
@click.option("--max-cost", metavar="DOLLARS", help="A cap on all runs in --out together.")
@click.option("--wait-for-quota", is_flag=True, help="Wait out a daily quota instead of stopping.")
@click.option("--requests-per-minute", "--rpm", "rpm", type=_COUNT, help="Retries count too.")
@click.option("--tokens-per-minute", "--tpm", "tpm", type=_COUNT, help="Input and output.")
@click.option("--rate-limit-storage", metavar="URL", help="A Redis through which to share limits.")
@model_options
def batch(
    choice: ModelChoice,
    input: Path,
    out: Path,
    export: Path | None,
    export_only: bool,
    concurrency: int,
    template: str | None,
    template_file: Path | None,
    attach_column: tuple[str, ...],
    attach_from: Path | None,
    encoding: str,
    sheet: str | None,
    quotes: bool | None,
    id_column: str | None,
    skip_bad_rows: bool,
    limit: int | None,
    dry_run: bool,
    max_cost: str | None,
    wait_for_quota: bool,
    rpm: int | None,
    tpm: int | None,
    rate_limit_storage: str | None,
) -> None:
    """Answer each row of INPUT: an .xlsx, CSV, TSV, JSON or JSON Lines file, or a folder of files.

    A row's prompt is its `prompt` column, unless you give a template. Run the command again to
    send the rows that are missing or failed.
    """
    if export_only and (dry_run or not export):
        raise click.UsageError("--export-only needs --export FILE, and cannot go with --dry-run")
    job = Batch(
        choice.model(
            _rate_limits(rpm, tpm, rate_limit_storage), sends=not (dry_run or export_only)
        ),
        template=_template(template, template_file),
        attach=attach_column,
        attach_from=attach_from,
        id_column=id_column,
    )
    rows = InputFile(input, encoding, sheet=sheet, quotes=quotes)
    if export_only and export:
        job.export(rows, out, export)
        write(f"Exported: {export}\n")
        return
    if dry_run:
        _show_plan(
            job.plan(
                rows,
                out,
                limit=limit,
                max_cost=max_cost,
                skip_bad_rows=skip_bad_rows,
                export=export,
            )
        )
        return
    # The summary already says why a run stopped, so the warning is not logged too.
    logging.getLogger("google_interactions.batch").setLevel(logging.ERROR)
    with show_progress(out) as on_progress:
        summary = job.run(
            rows,
            out,
            concurrency=concurrency,
            limit=limit,
            max_cost=max_cost,
            skip_bad_rows=skip_bad_rows,
            export=export,
            wait_for_quota=wait_for_quota,
            on_progress=on_progress,
        )
    if export:
        write(f"Exported: {export}\n")
    if not summary.ok:
        raise click.exceptions.Exit(1 if summary.stopped or summary.failed else TRUNCATED)


def _rate_limits(rpm: int | None, tpm: int | None, storage: str | None) -> list[RateLimit]:
    if rpm or tpm:
        return [RateLimit(rpm, tpm, storage=storage or "memory://")]
    if storage:
        raise click.UsageError("--rate-limit-storage needs --rpm or --tpm")
    return []


def _template(text: str | None, path: Path | None) -> str | None:
    if path is None:
        return text
    if text is not None:
        raise click.UsageError("Give --template or --template-file, but not both")
    try:
        # Editors add and drop final line breaks, which would change every prompt's digest.
        return path.read_text(encoding="utf-8-sig").rstrip()
    except UnicodeDecodeError:
        raise click.UsageError(f"{path} is not UTF-8 text") from None


def _show_plan(plan: Plan) -> None:
    bad = f", {len(plan.bad_rows):,} bad" if plan.bad_rows else ""
    write(f"{plan.total:,} rows: {plan.finished:,} finished, {plan.to_send:,} to send{bad}\n")
    for row in plan.bad_rows:
        write(f"Bad row: {one_line(with_flags(str(row)))}\n")
    if not (first := plan.first):
        return
    estimate = plan.estimate
    cost = "price unknown" if estimate.cost is None else f"about ${estimate.cost:,.4f}"
    write(
        f"\nEstimate: {estimate.input_tokens:,} tokens in, {estimate.output_tokens:,} out, {cost}\n"
        "It assumes:\n" + "".join(f"- {each}\n" for each in estimate.assumptions)
    )
    write(f"\nThe prompt of row {one_line(first.id)}:\n")
    for message in first.history:
        write(f"{message.role}: {message.text}\n")
    write(f"{first.text}\n")
    for media in first.attachments:
        what = media.uri or f"{media.mime_type}, {media.size:,} bytes"
        write(f"Attached: {one_line(what)}\n")
