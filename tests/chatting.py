"""What the chat tests share."""

from google_interactions import Function

ASK = Function("ask", "Ask the person.", {"type": "object", "properties": {}})


def counted(runs, name="pay"):
    """Return a tool that notes each of its runs."""
    return Function(name, "Do it.", ASK.parameters, handler=lambda: runs.append(name) or "done")


def texts(chat):
    return [message.text for message in chat.messages]


def history(request):
    """Return the native steps of a request, in either dialect."""
    return request.json.get("input") or request.json["contents"]
