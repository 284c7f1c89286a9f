"""Maps the core and each package under plugins/ into one distribution."""

from setuptools import find_packages, setup

plugins = find_packages("plugins")

setup(
    packages=find_packages(include=["google_interactions", "google_interactions.*"]) + plugins,
    package_dir={
        "google_interactions": "google_interactions",
        **{name: f"plugins/{name}" for name in plugins if "." not in name},
    },
)
