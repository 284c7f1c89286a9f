import google_interactions

project = "google-interactions"
release = google_interactions.__version__
extensions = ["sphinx.ext.autodoc", "sphinx.ext.doctest", "sphinx.ext.napoleon"]
default_role = "literal"
autodoc_member_order = "bysource"
add_module_names = False
python_use_unqualified_type_names = True
html_show_copyright = False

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
    app.connect("autodoc-process-signature", hide_factories)


def hide_factories(app, what, name, obj, options, signature, returns):
    """Sphinx cannot parse `<factory>`, and would then print the names of private modules."""
    return signature and signature.replace("<factory>", "..."), returns
