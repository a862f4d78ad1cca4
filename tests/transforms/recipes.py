"""The recipes of the manual, so that what is tested is what a user copies."""

from helpers import ROOT


def recipe(heading):
    section = (ROOT / "docs" / "python.md").read_text().split(f"### {heading}\n")[1]
    return section.split("```python\n")[1].split("```")[0]
