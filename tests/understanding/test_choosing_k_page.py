import re
from pathlib import Path

PAGE = Path(__file__).resolve().parents[2] / "docs" / "choosing-k.md"


def test_the_page_prints_what_it_shows(capsys):
    pattern = r"^```python\n(.*?)^```\n(?:\n```text\n(.*?)^```)?"
    blocks = re.findall(pattern, PAGE.read_text(encoding="utf-8"), re.M | re.S)
    assert blocks
    namespace = {}
    for code, shown in blocks:
        exec(code, namespace)
        assert capsys.readouterr().out == shown
