"""No acknowledged turn is lost."""

import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count

import pytest

from chatting import texts
from google_interactions import ConflictError
from storages import in_processes


@pytest.fixture
def chat(gemini, client, storage):
    gemini.default = "Answer"
    return client.model("gemini-3.6-flash").chat(storage, "a")


@pytest.mark.parametrize("rival", ["send", "undo", "delete", "undo and send"])
def test_the_later_writer_gets_its_reply_in_a_conflict(gemini, chat, rival):
    chat.send("First")
    gemini.script("Too late")
    with chat.stream("Slow") as stream:
        for act in rival.split(" and "):
            chat.send("Quick") if act == "send" else getattr(chat, act)()
        before = chat.messages
        with pytest.raises(ConflictError) as caught:
            stream.reply()
    reply = pickle.loads(pickle.dumps(caught.value)).reply
    assert reply.text == "Too late" and reply.usage.total_tokens
    assert chat.messages == before


def in_threads(count, work):
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(work, range(count)))


@pytest.mark.parametrize("together", [in_threads, in_processes])
def test_exactly_the_acknowledged_turns_are_saved(chat, together):
    def talk(writer):
        acknowledged = []
        for number in range(6):
            with suppress(ConflictError):
                chat.send(f"{writer}.{number}")
                acknowledged.append(f"{writer}.{number}")
        return acknowledged

    acknowledged = sum(together(4, talk), [])
    assert sorted(texts(chat)[::2]) == acknowledged and len(acknowledged) >= 6
    assert texts(chat)[1::2] == ["Answer"] * len(acknowledged)


def test_a_killed_writer_leaves_whole_turns(chat):
    fork = multiprocessing.get_context("fork")

    def talk(life, pipe):
        for number in count():
            with suppress(ConflictError):  # The last life's commit may still have been on its way.
                chat.send(f"{life}.{number} {'padding ' * 2000}")
                pipe.send(f"{life}.{number}")

    acknowledged = []
    for life in range(8):
        ours, theirs = fork.Pipe()
        writer = fork.Process(target=talk, args=(life, theirs))
        writer.start()
        theirs.close()
        acknowledged.append(ours.recv())
        writer.join(life * 0.002)
        writer.kill()
        writer.join()
        with suppress(EOFError):
            while True:
                acknowledged.append(ours.recv())
    saved = texts(chat)
    asked = [text.split()[0] for text in saved[::2]]
    assert [each for each in asked if each in acknowledged] == acknowledged
    assert saved[1::2] == ["Answer"] * len(asked)
