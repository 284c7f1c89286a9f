"""What a chat's features cost at two sizes: `python benchmarks/chats.py [part of a name]`.

The conversations are in SQLite. Work that changes one also changes it back, and both are timed.
"""

import asyncio
import itertools
import sys
import tempfile
from functools import partial

import server
from features import tool
from scaling import print_case, print_columns

from google_interactions import Client, Message

QUESTION = "What should I know about this, and what would you do next?"

folder = tempfile.TemporaryDirectory()
serial = itertools.count()


def new_storage() -> str:
    return f"sqlite:///{folder.name}/{next(serial)}.db"


def messages(turns: int) -> list[Message]:
    return [Message("user", QUESTION), Message("assistant", "An answer. " * 60)] * turns


def chat_of(url, turns, answer="text-100", plugins=(), **options):
    model = Client("key", base_url=f"{url}/{answer}", plugins=plugins).model(server.MODEL)
    chat = model.chat(new_storage(), "chat", **options)
    if turns:
        chat.extend(messages(turns))
    return chat


def send_and_undo(chat):
    return chat.send(QUESTION).status, chat.undo()


def sent(url, size, **options):
    return partial(send_and_undo, chat_of(url, size, **options)), ("completed", True)


def sent_async(url, size):
    chat, loop = chat_of(url, size), asyncio.new_event_loop()

    async def work():
        return (await chat.asend(QUESTION)).status, await chat.aundo()

    return lambda: loop.run_until_complete(work()), ("completed", True)


def regenerated(url, size):
    chat = chat_of(url, size)
    return lambda: chat.regenerate().status, "completed"


def edited(url, size):
    chat = chat_of(url, size)
    return lambda: chat.edit(chat.turns(last=1)[0].id, QUESTION).status, "completed"


def last_turns(url, size):
    chat = chat_of(url, size)
    return lambda: sum(len(turn.messages) for turn in chat.turns(last=20)), 40


def all_messages(url, size):
    chat = chat_of(url, size)
    return lambda: len(chat.messages), 2 * size


def all_messages_async(url, size):
    chat, loop = chat_of(url, size), asyncio.new_event_loop()
    return lambda: len(loop.run_until_complete(chat.amessages())), 2 * size


def updated(url, size):
    chat = chat_of(url, size)
    return lambda: chat.update(title=f"Title {next(serial)}"), None


def extended(url, size):
    chat, history = chat_of(url, 0), messages(size)
    return lambda: (chat.extend(history), len(chat.turns(last=1)), chat.delete()), (None, 1, None)


def forked(url, size):
    chat = chat_of(url, size)
    return lambda: chat.fork("copy").delete(), None


def many_chats(count):
    """Return a client, a storage, and a function that puts `count` short chats in it."""
    client, storage = Client("key"), new_storage()
    model = client.model(server.MODEL)

    def fill():
        for number in range(count):
            model.chat(storage, f"user/{number}").extend(messages(1))

    return client, storage, fill


def listed(url, size):
    client, storage, fill = many_chats(size)
    fill()
    return lambda: len(client.conversations(storage, prefix="user/", limit=size)), size


def purged(url, size):
    client, storage, fill = many_chats(size)
    return lambda: fill() or client.purge(storage, prefix="user/"), size


def streamed(url, size):
    chat = chat_of(url, 0, f"text-{size}")
    return lambda: (len(list(chat.stream(QUESTION).iter_text())), chat.undo()), (size, True)


def started(url, size):
    chat = chat_of(url, 0, f"text-{size}")

    def work():
        return "".join(chat.start(QUESTION).iter_text()).count("word"), chat.undo()

    return work, (size, True)


def followed(url, size):
    chat = chat_of(url, size)
    stream = chat.start(QUESTION)
    first_event = stream.last_event_id
    stream.reply()
    return lambda: "".join(chat.follow(after=first_event).iter_text()).count("word"), 100


def many_calls(url, size):
    chat = chat_of(url, 0, f"calls-{size}", tools=[tool(0)])
    return partial(send_and_undo, chat), ("completed", True)


def with_results(url, rounds, result_bytes):
    text = "A line of the report.\n" * (result_bytes // 22)

    def tool_0(city: str) -> str:
        return f"{next(serial)}: {text}"

    chat = chat_of(url, 0, f"rounds-{rounds}", tools=[tool_0], max_rounds=rounds + 1)
    return partial(send_and_undo, chat), ("completed", True)


def large_result(url, size):
    return with_results(url, 1, size)


def many_rounds(url, size):
    return with_results(url, size, 50_000)


CASES = [
    ("``send`` and ``undo``", 70, "turns", sent),
    ("``asend`` and ``aundo``", 70, "turns", sent_async),
    ("The same, within a token budget", 70, "turns", partial(sent, max_history_tokens=5000)),
    ("``regenerate``", 70, "turns", regenerated),
    ("``edit`` of the last turn", 70, "turns", edited),
    ("``turns(last=20)``, with their messages", 70, "turns", last_turns),
    ("``messages``", 70, "turns", all_messages),
    ("``amessages``", 70, "turns", all_messages_async),
    ("``update``", 70, "turns", updated),
    ("``extend`` and ``delete``", 70, "turns", extended),
    ("``fork`` and ``delete``", 70, "turns", forked),
    ("``follow`` of a turn that has ended", 70, "turns", followed),
    ("``conversations``", 30, "chats", listed),
    ("Storing short chats, and ``purge``", 13, "chats", purged),
    ("``stream`` and ``undo``", 400, "deltas", streamed),
    ("``start``, read to its end, and ``undo``", 400, "deltas", started),
    ("A turn with many calls, and ``undo``", 6, "calls", many_calls),
    ("A turn with 50 kB results, and ``undo``", 3, "rounds", many_rounds),
    ("A turn with a large result, and ``undo``", 300_000, "bytes", large_result),
]


def print_cases(cases: list, wanted: str = "") -> None:
    """Print a row for each case whose label holds `wanted`, and then delete the stores."""
    print_columns()
    with server.running() as url, folder:
        for label, size, unit, case in cases:
            if wanted in label:
                print_case(label, size, unit, url, case)


if __name__ == "__main__":
    print_cases(CASES, *sys.argv[1:])
