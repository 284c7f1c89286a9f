"""Answers from Google Search, with footnotes. Needs GOOGLE_API_KEY, and writes answer.html."""

from pathlib import Path

from google_interactions import Client
from google_interactions_search import search_suggestions

with Client() as client:
    model = client.model("gemini-3.6-flash")
    reply = model.generate("Who won the last European football final?", tools=["google_search"])

for use in reply.hosted:
    print("Searched for:", use.arguments["queries"])
print(reply.footnoted())

# Google's terms require its Search Suggestions beside the answer, unchanged.
page = '<!doctype html><meta charset="utf-8">' + reply.footnoted("html") + search_suggestions(reply)
Path("answer.html").write_text(page, encoding="utf-8")
print("\nThe answer is in answer.html, with its Search Suggestions.")
