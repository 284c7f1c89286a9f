"""A read-only admin: a list of conversations, and a transcript of each."""

from typing import Any

from django import forms
from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.urls import URLPattern, path

from google_interactions import InteractionsError, RequestError

from . import reading
from .models import Conversation

_STATUSES = ("running", "paused", "completed", "incomplete", "stopped", "interrupted")
_FIRST_TURNS = 50


class _SearchForm(forms.Form):
    q = forms.CharField(label="Search", required=False)
    id_start = forms.CharField(label="Id starts with", required=False, strip=False)
    status = forms.ChoiceField(
        choices=[("", "Any"), *((status, status) for status in _STATUSES)], required=False
    )


@admin.register(Conversation)
class ConversationAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    """Shows every conversation to staff who have the permission `view_conversation`."""

    storage = "django:"
    """The URL of the store to show."""

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def get_urls(self) -> list[URLPattern]:
        """Only these two pages exist, so nothing can be added, changed or deleted."""
        protect, name = self.admin_site.admin_view, "google_interactions_conversation"
        return [
            path("", protect(self.list_view), name=f"{name}_changelist"),
            path("transcript/", protect(self.transcript_view), name=f"{name}_transcript"),
        ]

    def list_view(self, request: HttpRequest) -> HttpResponse:
        context = self._context(request, "Conversations")
        form = context["form"] = _SearchForm(request.GET)
        if not form.is_valid():
            return self._render(request, "list", context, status=400)
        try:
            context["found"] = reading.find(
                self.storage,
                words=form.cleaned_data["q"],
                prefix=form.cleaned_data["id_start"],
                status=form.cleaned_data["status"] or None,
                after=request.GET.get("after"),
            )
        except RequestError as error:
            return self._render(request, "list", context | {"error": error}, status=400)
        return self._render(request, "list", context)

    def transcript_view(self, request: HttpRequest) -> HttpResponse:
        context = self._context(request, "Transcript")
        try:
            id = context["id"] = request.GET["id"]
            count = forms.IntegerField(min_value=1).clean(request.GET.get("turns", _FIRST_TURNS))
        except (KeyError, forms.ValidationError):
            raise Http404 from None
        try:
            turns = reading.last_turns(self.storage, id, count + 1) if id else []
            context["turns"] = [(turn, reading.rows_of(turn)) for turn in turns[-count:]]
        except InteractionsError as error:  # Staff who find a damaged conversation need the cause.
            return self._render(request, "transcript", context | {"error": error}, status=500)
        if not turns:
            raise Http404("This conversation has no turns.")
        context["more_turns"] = 2 * count if len(turns) > count else None
        return self._render(request, "transcript", context)

    def _context(self, request: HttpRequest, title: str) -> dict[str, Any]:
        """Check the permission, and return what every page of the admin needs."""
        if not self.has_view_permission(request):
            raise PermissionDenied
        own = {"opts": self.opts, "title": title, "query": request.GET}
        return self.admin_site.each_context(request) | own

    def _render(
        self, request: HttpRequest, page: str, context: dict[str, Any], status: int = 200
    ) -> HttpResponse:
        request.current_app = self.admin_site.name
        template = f"admin/google_interactions/{page}.html"
        return TemplateResponse(request, template, context, status=status)
