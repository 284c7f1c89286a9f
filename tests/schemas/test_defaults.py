"""Which defaults the model is shown."""

import enum
import json
from dataclasses import dataclass
from typing import Literal

import pydantic
import pytest

from google_interactions_schemas import schema_for


class Size(enum.Enum):
    SMALL = "s"
    LARGE = "l"


class Login(pydantic.BaseModel):
    token: str = "sk-SECRET"


class Order(pydantic.BaseModel):
    default: str = "sk-SECRET"
    headers: dict[str, str] = {"key": "sk-SECRET"}
    keys: list[str] = ["sk-SECRET"]
    login: Login = Login()
    either: Literal["none"] | str = "sk-SECRET"
    count: int = 3
    gift: bool = False
    size: Size | None = Size.SMALL
    kind: Literal["order"] = "order"


@dataclass
class Basket:
    orders: list[Order]


def place(order: Order):
    pass


@pytest.mark.parametrize("dialect", ["google_interactions", "google_genai"])
@pytest.mark.parametrize("options", [{"output": Order}, {"output": Basket}, {"tools": [place]}])
def test_a_pydantic_default_that_may_be_a_secret_is_not_sent(client, dialect, options):
    model = client.model("gemini-3.6-flash", dialect=dialect)
    assert b"SECRET" not in model.prepare("Hi", **options).body


def test_numbers_booleans_and_choices_are_sent(model):
    schema = json.loads(model.prepare("Hi", output=Order).body)["response_format"]["schema"]
    assert list(schema["properties"]) == list(Order.model_fields)
    shown = {name: x["default"] for name, x in schema["properties"].items() if "default" in x}
    assert shown == {"count": 3, "gift": False, "size": "s", "kind": "order"}


def test_the_schema_by_which_a_stored_batch_knows_its_settings_is_unchanged():
    assert schema_for(Login).json_schema == Login.model_json_schema()
