"""Ask for an answer in the shape of a dataclass."""

from dataclasses import dataclass
from typing import Annotated, Literal

from google_interactions import Client


@dataclass
class Ingredient:
    name: str
    grams: float


@dataclass
class Recipe:
    """A dish for two people."""

    title: str
    difficulty: Literal["easy", "hard"]
    minutes: Annotated[int, "From the first cut to the table."]
    ingredients: list[Ingredient]


with Client() as client:
    recipe = client.model("gemini-3.6-flash").generate("A soup for winter.", output=Recipe).parsed

print(f"{recipe.title} ({recipe.difficulty}, {recipe.minutes} minutes)")
for ingredient in recipe.ingredients:
    print(f"- {ingredient.grams:g} g {ingredient.name}")
