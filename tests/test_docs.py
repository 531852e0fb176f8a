import re
from pathlib import Path

from c_programs import compile_c, run_c
from support import ROOT, command, python


def test_the_python_example_prints_what_it_says(default):
    [code] = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text("utf-8"), re.S)
    assert f"# {python(code)}\n" in code


def test_the_c_example_prints_what_it_says(default):
    [code] = re.findall(r"```c\n(.*?)```", (ROOT / "docs/c.md").read_text("utf-8"), re.S)
    Path("main.c").write_text(code, "utf-8")
    program = compile_c("main.c", "main", command("qm-config", "--cflags", "--libs").stdout)
    assert f"/* {run_c(program, env={'QM_CACHE': default.folder.parent}).strip()} */" in code
