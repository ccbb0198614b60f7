import re

from tests.workspace import REPOSITORY, Workspace


def test_the_tutorials_commands_run(tmp_path, monkeypatch):
    script = "".join(re.findall(r"```sh\n(.*?)```", (REPOSITORY / "docs/tutorial.md").read_text("utf-8"), re.DOTALL))
    monkeypatch.setenv("SAMPLE", str(REPOSITORY / "sample"))
    printed = Workspace(tmp_path).run("bash", "-eu", "-c", script)
    assert "filter.alpha_ratio: 0.6 → 0.7" in printed
    assert "2 removed" in printed
    assert (tmp_path / "corpus/data/dataset/anneal.idx").exists()


def test_every_link_between_pages_leads_somewhere():
    pages = [*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/*.md")]
    links = [
        (page, to) for page in pages for to in re.findall(r"\]\(([\w./-]+)(?:#[\w-]+)?\)", page.read_text("utf-8"))
    ]
    assert len(links) > 30
    assert [(page.name, to) for page, to in links if not (page.parent / to).exists()] == []
