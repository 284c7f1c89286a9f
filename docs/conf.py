import re
import typing
from functools import partial

from sphinx.pycode import ModuleAnalyzer

import google_interactions
from google_interactions import Continuation, Options, RunOptions, WireRequest
from google_interactions._records.lazy import LazyField
from google_interactions_web import ChatOptions, StreamOptions

project = "google-interactions"
release = google_interactions.__version__
extensions = ["sphinx.ext.autodoc", "sphinx.ext.doctest", "sphinx.ext.napoleon"]
default_role = "literal"
autodoc_member_order = "bysource"
add_module_names = False
python_use_unqualified_type_names = True
html_show_copyright = False
# The samples have lines of up to 100 characters.
html_theme_options = {"page_width": "1180px", "body_max_width": "none", "code_font_size": "0.8em"}

# Each page's samples run in an empty folder, against an emulator that `Client()` finds.
doctest_global_setup = """
import os, tempfile
from google_interactions import Client
from google_interactions_testing import Emulator

_home, _folder = os.getcwd(), tempfile.TemporaryDirectory()
os.chdir(_folder.name)
gemini = Emulator(default="A scripted answer.")
os.environ.update(gemini.environment)
client = Client()
model = client.model("gemini-3.6-flash")
"""
doctest_global_cleanup = """
gemini.close()
os.chdir(_home)
_folder.cleanup()
"""


def setup(app):
    show_lazy_fields_as_read(Continuation, WireRequest)
    inherit_option_texts(Options, Options)
    inherit_option_texts(RunOptions, Options, RunOptions)
    inherit_option_texts(ChatOptions, StreamOptions)
    app.connect("autodoc-process-signature", tidy_signature)
    app.connect("autodoc-process-docstring", drop_stock_text)
    # Napoleon runs between these two. It would read an attribute's text up to a colon as a type.
    app.connect("autodoc-process-docstring", partial(replace_in_attribute, ":", "\0"), priority=400)
    app.connect("autodoc-process-docstring", partial(replace_in_attribute, "\0", ":"), priority=600)


def show_lazy_fields_as_read(*records):
    """Annotate each `LazyField` with the type that a reader gets from it."""
    for record in records:
        for annotations in (record.__annotations__, record.__init__.__annotations__):
            for name, annotation in annotations.items():
                if typing.get_origin(annotation) is LazyField:
                    annotations[name] = typing.get_args(annotation)[1]
                    text = attribute_texts(record).setdefault((record.__name__, name), [])
                    text += ["", ":meta hide-value:"]


def tidy_signature(app, what, name, obj, options, signature, returns):
    """Remove private parameters, and the defaults that Sphinx cannot parse.

    After a signature fails to parse, Sphinx prints its types with their private modules.
    """
    if signature:
        signature = re.sub(r"<factory>|<function [\w.]*(<lambda>)?>", "...", signature)
        signature = re.sub(r", _\w+:.*\)$", ")", signature)
    return signature, returns


def drop_stock_text(app, what, name, obj, options, lines):
    """Remove the text that Python gives to each field of a named tuple."""
    if lines and lines[0].startswith("Alias for field number"):
        lines.clear()


def replace_in_attribute(old, new, app, what, name, obj, options, lines):
    if what in ("attribute", "data", "property"):
        lines[:] = [line.replace(old, new) for line in lines]


def attribute_texts(cls):
    """Return Sphinx's own table of the text under each attribute in a class's module."""
    return ModuleAnalyzer.for_module(cls.__module__).find_attr_docs()


def inherit_option_texts(child, *neighbours):
    """Copy the text of a `TypedDict`'s inherited keys from the modules of its `neighbours`."""
    for neighbour in neighbours:
        for (_, key), text in list(attribute_texts(neighbour).items()):
            if key in child.__annotations__:
                attribute_texts(child).setdefault((child.__name__, key), text)
