"""Let the model call a function, and show its calls, their results and its answer as they come."""

from typing import Literal

from google_interactions import Client, TextDelta, ToolCall, ToolError, ToolResult

CELSIUS = {"Oslo": -4, "Lima": 24}


def temperature(city: str, unit: Literal["c", "f"] = "c") -> float:
    """Look up the temperature now.

    Args:
        city: Its name in English.
        unit: Celsius or Fahrenheit.
    """
    if city not in CELSIUS:
        raise ToolError(f"There is no station in {city}.")
    return CELSIUS[city] if unit == "c" else CELSIUS[city] * 9 / 5 + 32


with Client() as client:
    model = client.model("gemini-3.6-flash")
    with model.run_stream("Is Oslo or Lima warmer?", tools=[temperature]) as stream:
        for event in stream:
            match event:
                case ToolCall():
                    print(f"-> {event.name}({event.arguments})")
                case ToolResult():
                    print(f"<- {event.content}")
                case TextDelta():
                    print(event.text, end="", flush=True)
print()
