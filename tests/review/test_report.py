import re

import pytest
import yaml
from selenium.webdriver.support.wait import WebDriverWait

from tests import browsers
from tests.review.corpus import EMAIL, HARMFUL_WORD, PHONE, QUESTION


@pytest.fixture(scope="module")
def folder(reviewed):
    return reviewed.workspace.root / "data/report"


def test_the_report_has_the_builds_figures_and_no_markup_or_personal_data_from_documents(reviewed, folder):
    page = (folder / "report.html").read_text()
    assert f"<dd>{reviewed.after['kept'].sum():,}</dd>" in page
    assert page.count('data-part="kept"') == 100
    assert "<code>filter.alpha_ratio ≥ 0.7<" in page
    assert "<code>filter.by_language.zh.alpha_ratio ≥ 0.5<" in page
    assert "&lt;img src=x" in page
    assert page.count("<script") == page.count("</script") == 1
    assert not re.search(r'<(img|link|iframe)|href="[^#]|url\(|@import', page)
    assert "[EMAIL] or call [PHONE]" in page
    assert EMAIL not in page
    assert PHONE not in page


def test_the_card_states_sources_licences_recipe_and_counts(reviewed, folder):
    _, metadata, card = (folder / "dataset-card.md").read_text().split("---\n", 2)
    assert yaml.safe_load(metadata)["license"] == "cc-by-4.0"
    kept = reviewed.after.filter("kept")
    assert re.search(rf"\| web \| web \| `CC-BY-4.0` \|.*\| {kept.height:,} \| {kept['tokens'].sum():,} \|", card)
    thresholds, _, recipe = card.partition("</summary>")
    assert "alpha_ratio ≥ 0.7" in thresholds
    assert "nsfw" not in thresholds  # it has a limit, but no model scored it
    assert yaml.safe_load(recipe.removesuffix("</details>\n"))["filter"]["alpha_ratio"] == 0.7


def test_topics_formats_and_page_scores_are_reported(reviewed, folder):
    page, card = ((folder / name).read_text() for name in ("report.html", "dataset-card.md"))
    for kind in ("topic", "format"):
        name = reviewed.after.filter("kept")[kind].mode().min()
        kept, dropped = (reviewed.after.filter(kept=side, **{kind: name}) for side in (True, False))
        sizes = kept.height, dropped.height, kept["tokens"].sum(), dropped["tokens"].sum()
        assert " | ".join(f"{size:,}" for size in sizes) in card
        assert re.search("".join(f"<td[^>]*>{size:,}</td>" for size in sizes), page)
    content = page.partition('id="content"')[2].partition("</section>")[0]
    assert all(f"Histogram of {name}" in content for name in ("spam", "no_prose", "wall", "quality"))
    median = float(re.search(r"Median ([\d.]+)", page)[1])
    assert median == pytest.approx(reviewed.after.filter("kept")["quality"].median(), abs=0.03)


def test_a_benchmarks_item_stands_beside_the_passage_and_masked_values_are_called_out(folder):
    page = (folder / "report.html").read_text()
    [article] = re.findall(r"<article[^>]* data-matched>.*?</article>", page, re.DOTALL)
    assert "Item <code>quiz.jsonl:1</code> of quiz" in article
    assert article.count(f"<mark>{QUESTION[:-1]}") == 2
    assert "hide real values that the dataset has (phone)" in article
    assert "Not redacted: phone" in page


def test_each_rules_toll_on_each_source_is_stated_and_has_an_example(reviewed, folder):
    page = (folder / "report.html").read_text()
    drops = reviewed.after.filter(kept=False).group_by("source", "stage", "reason").len()
    assert drops["source"].n_unique() == 2
    for source, stage, reason, count in drops.iter_rows():
        assert re.search(rf'group={stage}.{reason}&amp;source={source}">(?s:.*?)"number">{count:,}<', page)
        assert f'data-reason="{stage}.{reason}" data-source="{source}"' in page


def test_a_rule_that_is_off_names_its_key_and_counts_only_the_sources_that_it_would_judge(folder):
    page = (folder / "report.html").read_text()
    assert "filter.max_urls is off" in page
    assert "Histogram of longest_line" not in page  # there is no code


@pytest.fixture(scope="module")
def chromium():
    with browsers.chromium() as driver:
        yield driver


@pytest.fixture
def browser(chromium, folder):
    chromium.get((folder / "report.html").as_uri())
    return chromium


def shown(browser):
    return browser.execute_script("return [...document.querySelectorAll('article')].filter(a => a.checkVisibility())")


def choose(browser, group):
    browser.find_element("css selector", f"#group option[value='{group}']").click()


@pytest.mark.heavy
def test_a_hostile_document_is_only_text_and_nothing_is_loaded(browser):
    choose(browser, "")
    browser.find_element("id", "search").send_keys("ONERROR octocat")
    [article] = shown(browser)
    assert '</script><img src=x onerror="document.title=1">' in article.text
    assert "{{7*7}}" in article.text
    assert browser.title == "Dataset report"
    assert (
        browser.execute_script("return document.images.length + performance.getEntriesByType('resource').length") == 0
    )
    assert browser.get_log("browser") == []


@pytest.mark.heavy
def test_documents_are_listed_by_reason_and_harmful_text_waits_to_be_asked_for(reviewed, browser):
    assert len(shown(browser)) == 100
    choose(browser, "filter.alpha_ratio")
    assert [article.text.startswith("filter.alpha_ratio 0.") for article in shown(browser)] == [True] * 5
    choose(browser, "filter.min_words")
    [article] = shown(browser)
    assert reviewed.record("harmful")["id"] in article.text
    assert HARMFUL_WORD not in browser.execute_script("return document.body.textContent")
    article.find_element("tag name", "button").click()
    assert HARMFUL_WORD in article.text


@pytest.mark.heavy
def test_links_lead_to_examples_and_back_restores_the_choice(reviewed, browser):
    browser.find_element("css selector", "a[href='#group=filter.min_characters&source=junk']").click()
    group = browser.find_element("id", "group")
    WebDriverWait(browser, 30, 0.05).until(lambda _: group.get_property("value") == "filter.min_characters")
    chosen = [article.text for article in shown(browser)]
    assert chosen
    assert all(re.match(r"filter.min_characters.*\sjunk\s", text, re.DOTALL) for text in chosen)
    browser.get("about:blank")
    browser.back()
    assert [article.text for article in shown(browser)] == chosen
    browser.find_element("id", "search").send_keys("404")
    assert {mark.text for mark in browser.find_elements("css selector", "article:not([hidden]) mark")} == {"404"}
    assert f"{len(chosen)} of the {len(chosen)} in this sample" in browser.find_element("id", "count").text


@pytest.mark.heavy
@pytest.mark.parametrize("width", [360, 1400])
def test_the_page_fits_the_window_and_opens_with_the_checklist(browser, width):
    browsers.resize(browser, width)
    choose(browser, "")
    assert browser.execute_script("return document.documentElement.scrollWidth") <= width
    items = browser.find_elements("css selector", ".checklist li")
    assert items[0].location["y"] < 500
    assert "100 random documents" in items[0].text
    assert re.match(r"passed\s+Benchmark collisions\s+None", items[8].text)
