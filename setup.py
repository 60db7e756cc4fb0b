"""Says what a wheel holds. Names, versions and dependencies are in pyproject.toml."""

import setuptools

setuptools.setup(
    packages=setuptools.find_packages(
        include=["tf_teach*", "environments*", "launchers*", "gin_configs*"]
    ),
    package_data={"gin_configs": ["*.gin", "*/*.gin"], "tf_teach": ["py.typed", "config/*.json"]},
)
