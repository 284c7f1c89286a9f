"""Writes the golden files of a new layout version: `python tests/stores/golden/make.py VERSION`.

It stores the same chats in each kind of database, with the release that Python imports.
"""

import json
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing, suppress
from pathlib import Path

import django
import redis
import sqlalchemy as sa
from django.conf import settings
from django.core.management import call_command

from google_interactions import Client, InteractionsError, Media
from google_interactions_testing import Call, Emulator, Fail

HERE = Path(__file__).parent
sys.path.append(str(HERE.parents[1]))
from golden_chats import RECEIPT  # noqa: E402
from services import postgres_server, redis_server  # noqa: E402


def refund(order: int) -> str:
    """Pay an order back."""
    return f"Order {order} was paid back."


def store_chats(storage):
    with Emulator() as gemini, Client("key", base_url=gemini.url, max_retries=0) as client:

        def chat(id, dialect="google_interactions"):
            model = client.model("gemini-3.6-flash", dialect=dialect)
            return model.chat(storage, id, tools=[refund], system_instruction="Be brief.")

        gemini.script("It is a receipt.", Call("refund", {"order": 1}), "Refunded.")
        chat("é/completed").send(["What is this?", Media("document", "application/pdf", RECEIPT)])
        chat("é/completed").send("Refund it.")

        gemini.script("Hello.", Call("refund", {"order": 2}))
        chat("é/paused", "google_genai").send("Hi.")
        chat("é/paused", "google_genai").send("Refund order 2.", approve=lambda call: "pause")

        gemini.script(Call("refund", {"order": 3}), Fail(400))
        chat("started").send("Refund order 3.", approve=lambda call: "pause")
        with suppress(InteractionsError):
            chat("started").send([], approve=lambda call: True)

        gemini.script("Forgotten.")
        chat("deleted").send("Forget this.")
        chat("deleted").delete()


def dump_sqlite(path):
    with closing(sqlite3.connect(path)) as db:
        return "\n".join(db.iterdump())


def dump_postgresql(url):
    program = shutil.which("pg_dump")
    command = [program, "--inserts", "--no-owner", url.replace("+psycopg", "")]
    lines = subprocess.check_output(command, text=True).splitlines()
    noise = ("--", "SET ", "\\", "SELECT pg_catalog.set_config")
    return "\n".join(line for line in lines if line and not line.startswith(noise))


def dump_redis(url):
    def command(server, key):
        match server.type(key):
            case "string":
                return ["SET", key, server.get(key)]
            case "list":
                return ["RPUSH", key, *server.lrange(key, 0, -1)]
            case "hash":
                return ["HSET", key, *sum(server.hgetall(key).items(), ())]
        pairs = server.zrange(key, 0, -1, withscores=True)
        return ["ZADD", key, *(each for name, score in pairs for each in (str(score), name))]

    with redis.Redis.from_url(url, decode_responses=True) as server:
        commands = [command(server, key) for key in sorted(server.keys())]
    return "\n".join(json.dumps(each, ensure_ascii=False) for each in commands)


def main(version):
    def keep(name, suffix, text):
        with open(HERE / f"chats-{name}-{version}.{suffix}", "x", encoding="utf-8") as file:
            print(text, file=file)

    with redis_server() as url:
        store_chats(url)
        keep("redis", "jsonl", dump_redis(url))
    with postgres_server() as url:
        store_chats(f"sqlalchemy+{url}")
        keep("postgresql", "sql", dump_postgresql(url))
    with postgres_server() as url, tempfile.TemporaryDirectory() as folder:
        store_chats(f"sqlite:///{folder}/chats.db")
        keep("sqlite", "sql", dump_sqlite(f"{folder}/chats.db"))
        postgres = {"ENGINE": "django.db.backends.postgresql", "HOST": "127.0.0.1"}
        postgres |= {"NAME": "postgres", "USER": "postgres", "PORT": sa.make_url(url).port}
        sqlite = {"ENGINE": "django.db.backends.sqlite3", "NAME": f"{folder}/django.db"}
        databases = {"default": sqlite, "postgres": postgres}
        settings.configure(INSTALLED_APPS=["google_interactions_django"], DATABASES=databases)
        django.setup()
        for alias in databases:
            call_command("migrate", database=alias, verbosity=0)
            store_chats(f"django:{alias}")
        keep("django-sqlite", "sql", dump_sqlite(sqlite["NAME"]))
        keep("django-postgresql", "sql", dump_postgresql(url))


if __name__ == "__main__":
    main(int(sys.argv[1]))
