"""Every count of the browser against `documents()`, `preview` and `diff`."""

import json
import re
import shlex
import shutil

import polars as pl
import pytest
from hydra import compose, initialize_config_dir
from omegaconf import OmegaConf
from selectolax.lexbor import LexborHTMLParser

from corpusmill.pipeline.paths import Workspace
from corpusmill.review.browser.server import make_app
from corpusmill.review.browser.session import Session
from tests.review.corpus import HARMFUL_WORD, PHONE, QUESTION

OWN = {"Origin": "http://localhost"}


@pytest.fixture(scope="module")
def client(reviewed):
    yield make_app(Session(Workspace.find(reviewed.workspace.root))).test_client()
    shutil.rmtree(reviewed.workspace.root / "ratings", ignore_errors=True)


@pytest.fixture
def get(client):
    def page(address, status=200):
        response = client.get(address)
        assert response.status_code == status, response.text
        return LexborHTMLParser(response.text)

    return page


def number(node):
    return int(re.sub(r"[,+]", "", node.text()).replace("−", "-") or 0) if node else 0


def ids(page, within=""):
    return [link.id.removeprefix("open-") for link in page.css(f"{within} .opens")]


def has(word):
    return pl.col("text").str.to_lowercase().str.contains(word, literal=True)


@pytest.mark.parametrize(
    ("query", "test"),
    [
        ("", pl.lit(True)),
        ("verdict=dropped&source=web", ~pl.col("kept") & (pl.col("source") == "web")),
        ("rule=filter.alpha_ratio&rule=decontaminate.quiz", pl.col("reason").is_in(["alpha_ratio", "quiz"])),
        ("topic=Literature&language=en", pl.col("topic") == "Literature"),
        ("min.alpha_ratio=0.7&max.tokens=75", (pl.col("alpha_ratio") >= 0.7) & (pl.col("tokens") <= 75)),
        ("fails=min_words", pl.col("words") < 20),
        ("url=PAGE14&verdict=kept", pl.col("url").str.contains("page14") & pl.col("kept")),
        ('q=FERRY+"of the"', has("ferry") & has("of the")),
    ],
)
def test_the_list_counts_what_documents_has(reviewed, get, query, test):
    page, found = get(f"/?{query}"), reviewed.after.filter(test)
    assert found.height
    assert [number(page.css_first(name)) for name in ("#count", "#tokens")] == [found.height, found["tokens"].sum()]
    assert ids(page) == (found if "q=" in query else found.sort("id"))["id"][:15].to_list()
    found = found.with_columns(rule=pl.format("{}.{}", "stage", "reason"))
    for name in {"source", "language", "topic", "format", "rule"} - set(re.findall(r"(\w+)=", query)):
        links = page.css(f"[data-facet={name}] a")
        counts = {link.css_first("span").text(): number(link.css_first(".number")) for link in links}
        assert counts == dict(found[name].drop_nulls().value_counts().rows())


def test_a_filter_shows_what_its_other_values_would_give_and_a_histogram_counts_every_score(reviewed, get):
    page, kept = get("/?verdict=kept&score=quality&order=high&page=2"), reviewed.after.filter("kept")
    assert number(page.css_first("#verdict-dropped .number")) == reviewed.after.height - kept.height
    assert ids(page) == kept.drop_nulls("quality").sort(-pl.col("quality"), "id")["id"][15:30].to_list()
    rows = [[cell.text().strip() for cell in row.css("td")] for row in page.css(".counts tbody tr")]
    assert sum(int(row[1].replace(",", "")) for row in rows) == kept["quality"].count()
    for label, count, _ in (row for row in rows if " to <" in row[0]):
        low, high = map(float, label.split(" to <"))
        assert int(count.replace(",", "")) == kept["quality"].is_between(low, high, "left").sum()


def test_a_search_marks_either_script_of_chinese_and_finds_an_id_or_a_url(reviewed, get):
    from opencc import OpenCC

    chinese = reviewed.record("chinese")
    word = next(
        word for word in re.findall(r"[一-鿿]{4}", chinese["text"][150:]) if OpenCC("s2t").convert(word) != word
    )
    page = get(f"/?q={OpenCC('s2t').convert(word)}")
    assert (ids(page), page.css_first("mark").text()) == ([chinese["id"]], word)
    assert ids(get(f"/?q={chinese['id'][:8]}")) == ids(get("/?q=http://site.example/chinese/")) == [chinese["id"]]


@pytest.mark.parametrize(
    "setting",
    [
        "filter.alpha_ratio=0.74",
        "filter.alpha_ratio=null",
        "filter.by_language.zh.alpha_ratio=0.99",
        "filter.by_source.web.min_words=61",
        "filter.top_quality=0.3",
    ],
)
def test_a_moved_threshold_equals_preview(reviewed, get, command, setting):
    key, value = setting.split("=")
    page = get(f"/threshold?key={key}&value={value}")
    flag, argument = shlex.split(page.css_first("#argument").text())
    with initialize_config_dir(str(reviewed.workspace.root / "conf"), version_base=None):
        found = command("preview", flag, argument, "--json")  # which also enters the workspace
        assert json.dumps(OmegaConf.select(compose("config", [argument]), key)) == value
    built, [tried] = found["built"], found["trials"]
    assert tried["documents"] != built["documents"]
    for unit, end in (("documents", ""), ("tokens", "-tokens")):
        assert number(page.css_first(f"#passing{end}")) == tried[unit]
        assert sum(number(page.css_first(f"#{name}{end}")) for name in ("lost", "gained")) == tried[unit] - built[unit]
    for kind, table in zip(("sources", "languages"), page.css(".groups tbody"), strict=True):
        rows = {row.css_first("td").text(): list(map(number, row.css("td.number"))) for row in table.css("tr")}
        for name, own in tried[kind].items():
            assert rows.get(name, [0, 0])[:2] == [own["documents"], own["documents"] - built[kind][name]["documents"]]
        assert sum(row[2] for row in rows.values()) == tried["tokens"] - built["tokens"]
    [link] = page.css("#read-lost, #read-gained")
    assert number(get(link.attributes["href"]).css_first("#count")) == abs(tried["documents"] - built["documents"])


def test_the_documents_on_either_side_of_a_threshold_are_the_nearest(reviewed, get):
    page = get("/threshold?key=filter.alpha_ratio&value=0.72")
    passed = reviewed.after.filter(pl.col("stage").ne_missing("filter"), language="en").sort("alpha_ratio")
    ratios, values = dict(passed.select("id", "alpha_ratio").rows()), passed["alpha_ratio"]
    assert [ratios[own] for own in ids(page, "#near-dropped")] == values.filter(values < 0.72).reverse()[:4].to_list()
    assert [ratios[own] for own in ids(page, "#near-kept")] == values.filter(values >= 0.72)[:4].to_list()


def test_a_document_is_shown_as_trained_on_with_its_benchmark_item_and_its_copy(reviewed, get):
    leak, clean = reviewed.record("leak"), reviewed.record("copy-clean")
    page = get(f"/record/{leak['id']}?tab=trained")
    assert page.css_first(".searched .verbatim").text() == leak["text"].replace("\u202e", "\ufffd")
    assert PHONE in leak["text"]
    assert [mark.text() for mark in page.css(".match mark")] == [QUESTION[:-1]] * 2
    assert page.css(".score .tag")
    noisy = reviewed.record("copy-noisy")["id"]
    assert "filter.alpha_ratio" in get(f"/record/{noisy}").css_first(".facts a").text()
    page = get(f"/record/{clean['id']}?build=main&tab=copy")
    assert noisy in page.css_first(".sides").text()
    assert "".join(node.text() for node in page.css("del, ins")) == " --" * 9


def test_harmful_text_is_sent_only_when_asked_for(reviewed, client):
    record = reviewed.record("harmful")
    views = [f"/record/{record['id']}?tab={tab}" for tab in ("read", "trained")] + ["/?rule=filter.min_words"]
    for address in views:
        assert HARMFUL_WORD in client.get(f"{address}&harmful=show").text
    for address in [*views, f"/record/{record['id']}?tab=edits", "/threshold?key=filter.max_bad_word_density"]:
        assert not re.search(f"{HARMFUL_WORD}|{record['url']}", client.get(address).text)


def test_two_builds_compare_as_in_diff(reviewed, get, command):
    counts, page = command("diff", "main", "--json")["documents"], get("/compare?before=main&change=edited")
    kinds = ("added", "removed", "edited", "swapped")
    assert [number(page.css_first(f"#{kind} strong")) for kind in kinds] == [counts[kind] for kind in kinds]
    assert ids(page) == [reviewed.record("edited")["id"]]
    for shown in (page, get(page.css_first(".opens").attributes["href"])):
        assert shown.css_first("ins").text().strip() == "One more sentence."
    [withdrawn] = get("/compare?before=main&change=removed&why=not in the input").css(".opens")
    assert "https://site.example/withdrawn" in get(withdrawn.attributes["href"]).text()


def test_grades_go_to_one_file_and_the_least_sure_come_first(reviewed, client, get):
    def files():
        return {
            path: path.stat().st_mtime_ns for path in root.rglob("*") if path.is_file() and ".git" not in path.parts
        }

    def grade(own, value):
        assert client.post("/grade", data={"id": own, "grade": value}, headers=OWN).status_code == 303

    root, scored = reviewed.workspace.root, reviewed.after.drop_nulls("quality")
    before, distance = files(), (pl.col("quality") - pl.median("quality").over("language")).abs()
    expected = scored.with_columns(distance=distance).filter("kept").sort("distance", "id")[:3]
    for own in expected["id"]:
        assert get("/grade").css_first("#content").attributes["data-id"] == own
        grade(own, 2)
    grade(expected["id"][0], 5)
    grade(expected["id"][1], 0)
    path = root / "ratings/documents.jsonl"
    saved = [(row["text"], row["grade"]) for row in map(json.loads, path.read_text().splitlines())]
    assert saved == [(expected["text"][2], 2), (expected["text"][0], 5)]
    counts = re.findall(r"(\d+) in (\w\w)\b", get("/grade").css_first("#languages").text())
    assert {name: int(count) for count, name in counts} == dict(expected[[0, 2]]["language"].value_counts().rows())
    assert dict(files().items() ^ before.items()).keys() == {path}

    path.write_text(edited := f"{path.read_text()}my note\n")
    refusal = client.post("/grade", data={"id": expected["id"][1], "grade": 3}, headers=OWN)
    assert "documents.jsonl is not as the browser wrote it" in refusal.text
    assert path.read_text() == edited
    path.unlink()


def test_only_its_own_page_is_answered(reviewed, client):
    grade, other = {"id": reviewed.record("fresh")["id"], "grade": 1}, {"Sec-Fetch-Site": "cross-site"}
    assert client.get("/", headers={"Host": "rebound.example"}).status_code == 400
    assert client.get("/", headers=other | {"Sec-Fetch-Dest": "script"}).status_code == 403
    assert client.get("/", headers={"Origin": "http://localhost:9"}).status_code == 403
    assert client.get("/", headers=other | {"Sec-Fetch-Dest": "document"}).status_code == 200  # a shared link
    for headers in ({}, {"Origin": "null"}, {"Origin": "http://other.example"}, OWN | other):
        assert client.post("/grade", data=grade, headers=headers).status_code == 403
    assert not (reviewed.workspace.root / "ratings/documents.jsonl").exists()


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ("/?min.qualty=0.3", "Did you mean 'quality'"),
        ("/?min.quality=high", "min.quality should be a number"),
        ("/?build=mian", "No commit, branch or experiment is named 'mian'"),
        ("/?set=sft", "no built instruction set 'sft'"),
        (f"/?q={'a' * 301}", "A search may have 300 characters"),
        ("/record/abc", "has the id 'abc'"),
        ("/threshold?key=filter.languages", "is not a threshold"),
        ("/threshold?key=filter.alpha_ratio&value=70", "should be between 0 and 1"),
    ],
)
def test_a_wrong_address_says_what_is_wrong(get, address, message):
    assert message in get(address, 400).css_first("#message").text()


def test_a_clone_without_data_is_told_to_pull(clone, command):
    assert "Run `dvc pull`" in command("browse", where=clone, fails=True)
