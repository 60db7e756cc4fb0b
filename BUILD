exports_files(["pyproject.toml"])

filegroup(
    name = "docs",
    srcs = glob(["docs/*.md", "docs/*.txt"]),
    visibility = ["//tests:__pkg__"],
)
