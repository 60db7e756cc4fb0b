# The layers, from the bottom up. Each imports only from its deps, which tests/test_layers.py checks.
package(default_visibility = ["//visibility:public"])

exports_files(["BUILD"])

py_library(
    name = "errors",
    srcs = ["errors.py"],
)

py_library(
    name = "stack",
    srcs = ["stack.py"],
    deps = [":errors"],
)

py_library(
    name = "terminal",
    srcs = glob(["terminal/**/*.py"]),
    deps = [":stack"],
)

py_library(
    name = "config",
    srcs = glob(["config/**/*.py"]),
    data = ["config/format_1.json"],
    deps = [
        ":errors",
        "//gin_configs",
    ],
)

py_library(
    name = "compute",
    srcs = glob(["compute/**/*.py"]),
    deps = [
        ":errors",
        ":terminal",
    ],
)

py_library(
    name = "replay",
    srcs = glob(["replay/**/*.py"]),
    deps = [
        ":compute",
        ":config",
    ],
)

py_library(
    name = "runs",
    srcs = glob(["runs/**/*.py"]),
    deps = [
        ":replay",
        "//environments",
    ],
)

py_library(
    name = "analysis",
    srcs = glob(["analysis/**/*.py"]),
    deps = [":runs"],
)

py_library(
    name = "cluster",
    srcs = glob(["cluster/**/*.py"]),
    deps = [":runs"],
)

py_library(
    name = "policies",
    srcs = glob(["policies/**/*.py"]),
    deps = [":analysis"],
)

py_library(
    name = "agents",
    srcs = glob(["agents/**/*.py"]),
    deps = [":policies"],
)

py_library(
    name = "hmat",
    srcs = glob(["hmat/**/*.py"]),
    deps = [":agents"],
)

py_library(
    name = "lala",
    srcs = glob(["lala/**/*.py"]),
    deps = [":agents"],
)

# The Python API. It reaches the methods through gin, and imports neither.
py_library(
    name = "tf_teach",
    srcs = [
        "__init__.py",
        "api.py",
    ],
    deps = [
        ":cluster",
        ":hmat",
        ":lala",
    ],
)
