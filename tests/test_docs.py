import re
from pathlib import Path

import pytest

from beam_jobs.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def prose_of(page):
    """Code can look like a link or a heading."""
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def test_the_demo_shows_decoded_records(tmp_path, capsys):
    assert main(["convert", "--spec", str(ROOT / "examples" / "demo" / "spec.yaml"), "--output", str(tmp_path)]) == 0
    assert main(["head", str(tmp_path), "-n", "3", "--decode"]) == 0
    assert '"review": ["crisp", "duck", "and", "quick", "service"], "city": ["北京"]' in capsys.readouterr().out


def test_the_readmes_second_example_is_the_flights_recipe():
    assert f"```yaml\n{(ROOT / 'examples/flights/spec.yaml').read_text()}```" in (ROOT / "README.md").read_text()


def test_the_readme_lists_every_page():
    table = (ROOT / "README.md").read_text().partition("## Documentation")[2]
    assert not [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in table]


def test_every_flag_of_convert_is_in_its_page(capsys):
    main(["convert", "--help"])
    flags = set(re.findall(r"^  (--[a-z-]+)", capsys.readouterr().out, re.MULTILINE))
    assert len(flags) > 20
    assert not {flag for flag in flags if flag not in (ROOT / "docs" / "convert.md").read_text()}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_between_pages_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose_of(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        headings = re.findall(r"^#+ (.*)", prose_of(target), re.MULTILINE) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
