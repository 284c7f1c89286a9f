"""Only type-checked. Under --strict, an ignore comment fails unless its line is an error."""

from collections.abc import Generator
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated, Any, Literal, assert_type

import marshmallow

from google_interactions import (
    Chat,
    Client,
    Conversation,
    Delta,
    Event,
    InteractionsError,
    Media,
    Reply,
    Request,
    Resume,
    Send,
    ToolCall,
    Turn,
    TurnStream,
    Usage,
    hookimpl,
    loads,
)
from google_interactions_cache import Cache
from google_interactions_cost import Budget, price
from google_interactions_fallback import Fallback


@dataclass
class Recipe:
    title: str


class RecipeSchema(marshmallow.Schema):
    title = marshmallow.fields.String()


async def program() -> None:
    model = Client().model("m", temperature=0)
    assert_type(model.generate(["Hi", Media.from_path("a.png")]).usage, Usage | None)
    assert_type(model.generate("Hi").parsed, Any)
    assert_type(model.generate("Hi", output=Recipe).parsed, Recipe)
    assert_type(model.generate("Hi", output=list[Recipe]).parsed, list[Recipe])
    assert_type(model.generate("Hi", output={"type": "object"}).parsed, Any)
    assert_type(model.generate("Hi", output=RecipeSchema()).parsed, Any)
    assert_type(model.generate("Hi", output=RecipeSchema).parsed, Any)
    assert_type((await model.agenerate("Hi", output=Recipe)).parsed, Recipe)
    assert_type(model.run("Hi", output=Recipe, tools=[len, "google_search"]).parsed, Recipe)
    assert_type(model.chat(output=Recipe).send("Hi").parsed, Recipe)
    assert_type(model.chat(output=Recipe).send("Hi", seed=1).parsed, Recipe)
    assert_type(model.chat(output=Recipe).send("Hi", output=list[int]).parsed, list[int])
    assert_type((await model.chat().asend("Hi", output=Recipe)).parsed, Recipe)
    assert_type(model.chat().stream("Hi", output=Recipe).reply().parsed, Recipe)
    model.generate("Hi", output=Literal["a", "b"])
    model.generate("Hi", output=Recipe | None)
    model.generate("Hi", output=Annotated[int, "A count"])
    assert_type(loads("", output=Recipe), Reply[Recipe])
    with model.stream("Hi", output=Recipe) as stream:
        assert_type(next(stream), Event)
        assert_type(stream.reply().parsed, Recipe)

    model.generate("Hi", temprature=0)  # type: ignore[call-arg]
    model.generate("Hi", seed="1")  # type: ignore[arg-type]
    model.generate("Hi", max_rounds=1)  # type: ignore[call-arg]


async def chats(client: Client) -> None:
    chat = client.model("m").chat(storage="sqlite:///chats.db", id="1", output=Recipe)
    assert_type(chat.turns(), list[Turn])
    assert_type(await chat.aturns(), list[Turn])
    assert_type(chat.pending, list[ToolCall])
    assert_type(chat.start("Hi"), TurnStream[Recipe])
    assert_type(chat.follow(), TurnStream[Recipe] | None)
    assert_type(chat.resume(approve=lambda call: "pause").parsed, Recipe)
    assert_type(chat.fork("2"), Chat[Recipe])
    assert_type(client.conversations(chat.store, status="paused"), list[Conversation])
    try:
        chat.send("Hi")
    except InteractionsError as error:
        assert_type(error.reply, Reply[Any] | None)
        assert_type(error.resume, Resume | None)

    chat.start("Hi", temprature=0)  # type: ignore[call-arg]
    client.conversations(chat.store, status="asleep")  # type: ignore[arg-type]


class Shout:
    @hookimpl
    def wrap_request(self, request: Request, send: Send) -> Generator[Delta, None, Reply[Any]]:
        assert_type(next(send(request)), Delta)
        reply = yield from send(request)
        assert_type(reply, Reply[Any])
        return reply.with_text(reply.text.upper())


def plugins() -> None:
    budget = Budget(5, per="day")
    client = Client(plugins=[Shout(), Cache("replies"), Fallback("m"), budget])
    assert_type(price(client.model("m").generate("Hi")), Decimal | None)
    assert_type(budget.spent(), Decimal)
