import re

from support import ROOT, python


def test_the_python_example_prints_what_it_says(default):
    [code] = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text("utf-8"), re.S)
    assert f"# {python(code)}\n" in code
