"""Client CPU time for a stored turn, beside bare code and LangGraph: `python benchmarks/turns.py`.

All three keep their conversations in SQLite, and sync each commit. Each has a process of its own
and builds its history with the same messages. They take turns, and each figure is a median.
"""

import base64
import json
import multiprocessing
import random
import sqlite3
import statistics
import tempfile
import time
import uuid
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache

import requests
import server
from tables import print_heading, print_row

ROUNDS = 7
QUESTION = "What should I know about this, and what would you do next?"


@dataclass(frozen=True)
class Work:
    turns: int
    """The length of each conversation in the middle round."""
    chats: int
    """Each round takes one turn in each of this many conversations. With only a few, the time that
    a process needs to warm up after its wait would outweigh a turn of a millisecond or two."""
    with_tool: bool = False
    """Whether every turn, in the history too, calls one function."""
    pdf_bytes: int = 0
    """The size of a file in the first turn."""

    @property
    def pdf(self) -> bytes:
        return b"%PDF-1.7\n" + random.Random(0).randbytes(self.pdf_bytes)

    @property
    def turns_at_start(self) -> int:
        return self.turns - ROUNDS // 2


WORK = {
    "A turn at 200 turns": Work(turns=200, chats=20),
    "The same, with a tool in each turn": Work(turns=200, chats=20, with_tool=True),
    "A turn in a chat that holds a 10 MB PDF": Work(turns=5, chats=6, pdf_bytes=10_000_000),
}


def tool_0(city: str) -> str:
    """Look up the weather."""
    return "Cold"


def ours(url: str, path: str, work: Work):
    from google_interactions import Client, Media

    model = Client("key", base_url=url).model(server.MODEL)

    def chat(id: str):
        return model.chat(f"sqlite:///{path}", id, tools=[tool_0] if work.with_tool else [])

    files = [Media.from_bytes(work.pdf, "application/pdf")] if work.pdf_bytes else []
    chat("first").send([*files, QUESTION])
    for _ in range(work.turns_at_start - 1):
        chat("first").send(QUESTION)
    for number in range(work.chats):
        chat("first").fork(str(number))

    def take_turn(id: str) -> str:
        reply = chat(id).send(QUESTION)
        assert len(reply.continuation.outlines) >= 2 * work.turns_at_start
        return reply.text

    return take_turn


def bare(url: str, path: str, work: Work):
    """Hand-written code that checks nothing, and saves a turn once, at its end."""
    session, db = requests.Session(), sqlite3.connect(path)
    session.headers["x-goog-api-key"] = "key"
    db.execute("PRAGMA journal_mode = WAL")
    db.execute("CREATE TABLE turns (chat TEXT, steps TEXT)")
    db.execute("CREATE INDEX turns_by_chat ON turns (chat)")
    parameters = {"type": "object", "properties": {"city": {"type": "string"}}}
    tools = [{"type": "function", "name": "tool_0", "parameters": parameters}] * work.with_tool

    def take_turn(id: str, *files: dict) -> str:
        rows = db.execute("SELECT steps FROM turns WHERE chat = ? ORDER BY rowid", [id])
        history = [step for (steps,) in rows for step in json.loads(steps)]
        turn = [{"type": "user_input", "content": [*files, {"type": "text", "text": QUESTION}]}]
        while turn[-1]["type"] != "model_output":
            body = {"model": server.MODEL, "input": history + turn, "tools": tools, "store": False}
            turn += session.post(f"{url}/v1beta/interactions", json=body).json()["steps"]
            if (call := turn[-1])["type"] == "function_call":
                result = tool_0(**call["arguments"])
                turn.append({"type": "function_result", "call_id": call["id"], "result": result})
        with db:
            db.execute("INSERT INTO turns VALUES (?, ?)", [id, json.dumps(turn)])
        return turn[-1]["content"][0]["text"]

    data = base64.b64encode(work.pdf).decode()
    file = {"type": "document", "mime_type": "application/pdf", "data": data}
    take_turn("first", *([file] if work.pdf_bytes else []))
    for _ in range(work.turns_at_start - 1):
        take_turn("first")
    with db:
        copy = "INSERT INTO turns SELECT ?, steps FROM turns WHERE chat = 'first' ORDER BY rowid"
        db.executemany(copy, [[str(number)] for number in range(work.chats)])
    return take_turn


def langgraph(url: str, path: str, work: Work):
    from langchain.agents import create_agent
    from langchain_core.messages import HumanMessage
    from langchain_google_genai import ChatGoogleGenerativeAI
    from langgraph.checkpoint.sqlite import SqliteSaver

    model = ChatGoogleGenerativeAI(model=server.MODEL, api_key="key", base_url=url)
    saver = SqliteSaver(sqlite3.connect(path, check_same_thread=False))
    agent = create_agent(model, tools=[tool_0] if work.with_tool else [], checkpointer=saver)

    def send(id: str, *messages):
        thread = {"configurable": {"thread_id": id}}
        return agent.invoke({"messages": list(messages)}, thread)["messages"]

    # Real turns would take minutes, so the history is copies of one real turn.
    turn = send("first", HumanMessage(QUESTION))
    history = [
        message.model_copy(update={"id": str(uuid.uuid4())})
        for message in turn * (work.turns_at_start - 1)
    ]
    if work.pdf_bytes:
        data = base64.b64encode(work.pdf).decode()
        file = {"type": "file", "base64": data, "mime_type": "application/pdf"}
        history[0] = HumanMessage([file, {"type": "text", "text": QUESTION}])
    for number in range(work.chats):
        send(str(number), *history, HumanMessage(QUESTION))

    def take_turn(id: str) -> str:
        messages = send(id, HumanMessage(QUESTION))
        assert len(messages) >= (4 if work.with_tool else 2) * work.turns_at_start
        return messages[-1].text

    return take_turn


@cache
def prepared(contender, url: str, path: str, work: Work):
    return contender(url, path, work)


def measure(contender, url: str, folder: str, work: Work) -> float:
    take_turn = prepared(contender, url, f"{folder}/{contender.__name__}.db", work)
    start = time.process_time()
    for number in range(work.chats):
        assert "word19" in take_turn(str(number))
    return 1000 * (time.process_time() - start) / work.chats


def main() -> None:
    spawn = multiprocessing.get_context("spawn")
    workers = {each: ProcessPoolExecutor(1, spawn) for each in (ours, bare, langgraph)}
    print_heading("Work", "Ours", "Bare", "LangGraph", "Ours / bare", "LangGraph / ours")
    with server.running() as address:
        for label, work in WORK.items():
            url = f"{address}/{'call' if work.with_tool else 'text'}-100"
            with tempfile.TemporaryDirectory() as folder:
                rounds = [
                    [
                        pool.submit(measure, each, url, folder, work).result()
                        for each, pool in workers.items()
                    ]
                    for _ in range(ROUNDS)
                ]
            times = list(map(statistics.median, zip(*rounds, strict=True)))
            our_time, bare_time, peer_time = times
            print_row(label, *times, our_time / bare_time, peer_time / our_time)


if __name__ == "__main__":
    main()
