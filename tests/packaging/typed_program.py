"""Only type-checked. Under --strict, an ignore comment fails unless its line is an error."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, assert_type

import marshmallow

from google_interactions import Client, Event, Media, Reply, Usage, loads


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
