load("//tools/bazel:pytest_suite.bzl", "pytest_suite")

TESTS = glob(["**/test_*.py"])

py_library(
    name = "support",
    srcs = glob(
        ["**/*.py"],
        exclude = TESTS,
    ),
    data = glob([
        "data/**",
        "released/**/*.gin",
        "released/*.json",
        "released/*.xz",
    ]),
)

pytest_suite(
    srcs = TESTS,
    data = [
        "//:docs",
        "//:pyproject.toml",
        "//tf_teach:BUILD",
    ],
    deps = [
        ":support",
        "//benchmarks",
        "//examples",
        "//launchers",
    ],
)
