import asyncio
import subprocess
import sys
import threading

import pytest

from google_interactions import Client, Function, TextDelta, ToolCall, TransportError
from google_interactions_testing import Call, Fail, HangUp, Say
from wire import eventually


def test_calls_overlap_without_blocking_the_loop(gemini, model, stream):
    together = threading.Barrier(40)

    def echo(request):
        together.wait(30)
        return request.json["input"][0]["content"][0]["text"]

    async def main():
        calls = [model.agenerate(str(n), stream=stream) for n in range(40)]
        return [reply.text for reply in await asyncio.gather(*calls)]

    gemini.default = echo
    assert asyncio.run(main()) == [str(n) for n in range(40)]


def test_async_iteration_is_live_and_ends_in_the_error(gemini, model):
    received, in_step, pieces = threading.Semaphore(0), [], []
    gemini.script(
        Say("a b", pace=lambda: in_step.append(received.acquire(timeout=20)), then=HangUp())
    )

    async def main():
        async with model.stream("Hi") as stream:
            async for piece in stream.aiter_text():
                pieces.append(piece)
                received.release()

    with pytest.raises(TransportError):
        asyncio.run(main())
    assert (pieces, in_step) == (["a", " b"], [True, True])


def test_reading_ahead_runs_no_tool(gemini, model):
    ran = []
    gemini.script(Say("Wait", calls=[Call("f", id="c")]))

    async def main():
        async with model.run_stream(
            "Hi", tools=[Function("f", handler=lambda: ran.append(1))]
        ) as s:
            seen = [await anext(s), await anext(s)]
            await asyncio.sleep(0.1)
        return seen

    assert asyncio.run(main()) == [TextDelta("Wait"), ToolCall("c", "f", {})]
    assert not ran


def test_the_reply_follows_partial_iteration(gemini, model):
    gemini.script(Say("a b c", pace=0.01), Say("a b c", pace=0.01, then=HangUp()))

    async def main():
        async with model.stream("Hi") as stream:
            await anext(stream)
            return (await stream.areply()).text, [event async for event in stream]

    assert asyncio.run(main()) == ("a b c", [])
    with pytest.raises(TransportError):
        asyncio.run(main())


@pytest.mark.parametrize(
    "stall",
    [Say("a", delay=100), Say("a b", pace=100), Fail(503, retry_after=50)],
    ids=["silent", "stalled", "backing off"],
)
@pytest.mark.parametrize("iterate", [False, True])
def test_cancelling_closes_the_call(gemini, stall, iterate):
    gemini.script(stall)
    model = Client().model("m")

    async def read():
        return [event async for event in model.stream("Hi")]

    async def main():
        task = asyncio.create_task(read() if iterate else model.agenerate("Hi", stream=True))
        await asyncio.to_thread(eventually, lambda: gemini.requests)
        await asyncio.sleep(0.05)
        task.cancel()
        await asyncio.wait([task])

    asyncio.run(main())
    eventually(
        lambda: not any("google-interactions" in each.name for each in threading.enumerate())
    )
    assert len(gemini.requests) == 1


def test_a_kept_error_keeps_no_thread(gemini, model):
    async def main():
        return await asyncio.gather(model.agenerate("Hi"), return_exceptions=True)

    gemini.script(Fail(400))
    [error] = asyncio.run(main())
    eventually(lambda: "google-interactions" not in [each.name for each in threading.enumerate()])
    assert error.status_code == 400


def test_an_open_stream_does_not_hold_up_an_exit(gemini):
    gemini.script(Say("a b", pace=600))
    program = """if True:
        import asyncio, google_interactions
        stream = google_interactions.Client().model("m").stream("Hi")
        print(asyncio.new_event_loop().run_until_complete(anext(stream)).text)"""
    assert subprocess.check_output([sys.executable, "-c", program], timeout=60) == b"a\n"


def test_an_exit_lets_a_running_tool_finish_and_frees_its_chat(gemini, model, tmp_path):
    storage = f"sqlite:///{tmp_path}/db"
    gemini.script(Call("pay"), "Fine")
    model.chat(storage, "a").send("Pay", tools=[Function("pay")])
    program = """if True:
        import asyncio, sys, threading, time, google_interactions
        began = threading.Event()
        def pay():
            "Pay."
            began.set()
            time.sleep(2.5)
            print("paid")
        async def main():
            chat = google_interactions.Client().model("m").chat(sys.argv[1], "a", tools=[pay])
            task = asyncio.create_task(chat.asend([]))
            await asyncio.to_thread(began.wait)
            task.cancel()
        asyncio.run(main())"""
    command = [sys.executable, "-c", program, storage]
    assert subprocess.check_output(command, timeout=60) == b"paid\n"
    assert model.chat(storage, "a").send("Never mind").text == "Fine"


@pytest.mark.parametrize("iterate", [False, True])
def test_a_tools_own_exception_arrives_itself(gemini, model, iterate):
    error = TimeoutError("What a socket raises")

    def fetch():
        raise error

    async def read(**options):
        return [event async for event in model.run_stream("Hi", **options)]

    gemini.script(Call("fetch"))
    tools = [Function("fetch", handler=fetch)]
    with pytest.raises(TimeoutError) as caught:
        asyncio.run(read(tools=tools) if iterate else model.arun("Hi", tools=tools))
    assert caught.value is error and error.resume.continuation.pending
