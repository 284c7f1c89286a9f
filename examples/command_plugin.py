import click

from google_interactions import Client, hookimpl


@hookimpl
def register_commands(cli):
    @cli.command()
    @click.argument("text")
    @click.option("--to", default="English")
    def translate(text, to):
        """Translate a text."""
        model = Client().model("gemini-3.6-flash", system_instruction=f"Translate into {to}.")
        click.echo(model.generate(text).text)
