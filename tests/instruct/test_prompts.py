import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpusmill.config.first_pass import first_pass_of
from corpusmill.config.load import parse_config
from corpusmill.config.redact import Redact
from corpusmill.config.sources import Extract
from corpusmill.config.synthesis import Synthesis
from corpusmill.core import fingerprint
from corpusmill.core.errors import BuildError
from corpusmill.llm.asking import Request
from corpusmill.llm.prompts.templates import Prompt
from corpusmill.llm.replies import Replies, Reply
from corpusmill.llm.synthesis import answering, over_documents
from corpusmill.llm.synthesis.choosing import choose
from corpusmill.llm.synthesis.numbers import compare_numbers
from corpusmill.llm.synthesis.seeds import Guard, Seed, choose_seeds
from corpusmill.llm.synthesis.wrappers import unwrapped
from tests.instruct.chat_server import client_of, serving
from tests.instruct.sets import pinned


@pytest.mark.parametrize(
    ("original", "rewritten"),
    [
        ("It has 1,500,000 people and cost $2.50.", "For $2.5, it houses 1.5 million."),
        ("Opened 2019-03-05 with 3 rooms.", "It opened on March 5, 2019, with three rooms."),
        ("Two hundred and five men, in the twenty-first century.", "In the 21st century: 205 men."),
        ("It is one of the best.[12] See https://a.example/99", "Two things stand out."),
        ("Boil it for 10 minutes.", "## Step 1: Boil\n1. Wait ten minutes.\n2) Then step 3.\n**Question 4:** Why?"),
        ("人口１５０万，建于二〇〇八年。", "它建于2008年，有一百五十万人。"),
        ("共有三萬五千人。", "第一步：千万要记住，十分重要的是有3.5万人。"),
        ("It ran in 1997-98, from 10:00.", "It ran from 1997 to 1998, starting at 10 a.m."),
        ("2019.03.05 规定：（1）早起；②早睡。", "2019年3月5日的规定是早睡早起。"),
        ("It cost $5M.", "It cost five million dollars."),
    ],
)
def test_the_same_numbers_in_other_words(original, rewritten):
    assert compare_numbers(original, rewritten) == (0, 0)


@pytest.mark.parametrize(
    ("original", "rewritten", "found"),
    [
        ("In 1905, 40 men came.", "In 1905, men came.", (0.5, 0)),
        ("Men came.", "In 1905, men came.", (0, 1)),
        ("It cost 1.5 million.", "It cost 1.5 billion.", (1, 1)),
        ("Three hundred men came.", "Five hundred men came.", (1, 1)),
        ("来了三千人。", "来了五千人。", (1, 1)),
        ("增长了3.5%。", "增长了35%。", (1, 1)),
    ],
)
def test_lost_and_invented_numbers(original, rewritten, found):
    assert compare_numbers(original, rewritten) == found


TEXT = "# Salt\n\nIt is left when the sea dries."


@pytest.mark.parametrize(
    "reply",
    [
        "Sure! Here's a story.\n\n{}\n\nI hope this helps!",
        "Sure! Here's the article: {}",
        "Certainly!\n\nHere is the rewritten text.\n\n---\n\n{}\n\n---\n\nLet me know if you want more.",
        "Of course, I can help with that. See below.\n{}\n\n*Note: I kept every number of the original text.*",
        "**Rewritten article:**\n\n<document>\n{}\n</document>",
        "I'd be happy to help! Here's the rewritten text:\n\n{}\n\n(Word count: 212)",
        "Based on the document, here are five questions:\n\n{}\n\nDo you want me to make it shorter?",
        "~~~markdown\nHere you go:\n\n{}\n~~~",
        "根据您的要求，我将文档改写如下：\n\n{}\n\n需要我再精简一些吗？",
        "好的，以下是文章：\n```markdown\n{}\n```",
        "以下是改写后的教程：\n\n{}\n\n如需进一步修改，请告诉我。",
        "當然可以！以下是改寫後的文章。\n\n{}\n\n（注：已保留原文的全部数字。）",
    ],
)
def test_wrappers_go(reply):
    assert unwrapped(reply.format(TEXT)) == TEXT


def test_a_text_that_only_looks_wrapped_stays():
    plain = [
        "Of course, salt is old.\nIt is.",
        "```\na\n```\nThen:\n```\nb\n```",
        "Here is where the river ends.\nNote: it floods.",
        "当然，盐很古老。\n如果有问题，请告诉我们。",
        "It is safe.\n\nFeel free to ask your doctor.",
        "```python\nprint(1)\n```",
    ]
    assert list(map(unwrapped, plain)) == plain


def document(text, language="en", name="a" * 20):
    return {"id": name, "text": text, "language": language, "url": None, "licence": "MIT"}


def run(script, documents, folder, template=None, llm=None, **settings):
    job = Synthesis(llm="any", prompt=template and "own.jinja", **settings)
    if template:
        (folder / "own.jinja").write_text(template, encoding="utf-8-sig")
    prompt = Prompt("key", job.kind, [pinned(folder / "own.jinja")] if template else [])
    with serving(script) as server:
        outcomes = list(over_documents.generate(job, prompt, lambda: documents, client_of(server, folder, **llm or {})))
    return outcomes, [call["body"] for call in server.calls]


@given(st.lists(st.sampled_from(["word ", "End. ", "\n", "\n\n", "海水", "。", "x" * 90, "```\n"]), max_size=400))
def test_parts_hold_the_whole_text_and_fit(pieces):
    parts = over_documents.parts_of(text := "".join(pieces), 200, None)
    assert "".join("".join(parts).split()) == "".join(text.split())
    assert all(0 < len(part.encode()) <= 200 for part in parts)


def test_a_long_document_is_rephrased_in_parts_in_its_language_and_each_style(tmp_path):
    paragraphs = [f"第{name}个湖很深，" + "湖水清澈，四季不同，" * 5 + "游人很多。" for name in "一二"]

    def echo(prompt, _):
        return prompt.partition("<document>\n")[2].partition("\n</document>")[0]

    documents = [document("\n\n".join(paragraphs), "zh")]
    outcomes, bodies = run(echo, documents, tmp_path, kind="rephrase", styles=["qa", "tutorial"], part_bytes=250)
    found = [(one.record["part"], one.record["style"], one.record["text"]) for one in outcomes]
    assert found == [(part, style, paragraphs[part - 1]) for part in (1, 2) for style in ("qa", "tutorial")]
    assert len({one.record["id"] for one in outcomes}) == 4 and {one.record["license"] for one in outcomes} == {"MIT"}
    assert sum("问答" in body["messages"][0]["content"] for body in bodies) == 2


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ("The tower, built in 1889, stands 330 metres high.", None),
        ("The tower, built in 1889, stands very high.", "lost_numbers"),
        ("The tower, built in 1889 by 300 men, stands 330 metres high.", "invented_numbers"),
        ("The document says that it was built in 1889, 330 metres high.", "mentions_document"),
        ("这座塔建于1889年，高330米，非常有名。", "wrong_language"),
        ("Built in 1889.\n\n<document>\n\nIt is 330 metres high.", "mentions_document"),
        ("1889, 330.", "too_short"),
        ("<think>It was built in 1889 and is 330 metres high, so", "cut_off"),
        ("I'm sorry, but I cannot help with that.", "refusal"),
    ],
)
def test_an_unfaithful_reply_is_dropped(tmp_path, reply, reason):
    original = document("The tower was built in 1889 for a fair, and it is 330 metres high.")
    [outcome], _ = run(lambda *_: reply, [original], tmp_path, kind="rephrase")
    assert (outcome.reason, outcome.document) == (reason, original["id"])


def test_a_reply_must_fit_the_schema_and_a_document_is_never_a_template(tmp_path):
    schema = {"type": "object", "properties": {"year": {"type": "integer"}}, "required": ["year"]}
    replies = {"{{ 6 * 7 }}": '```json\n{"year": 1889}\n```', "b": {"year": "soon"}, "c": "In 1889."}
    outcomes, bodies = run(
        lambda prompt, _: replies[prompt.splitlines()[0]],
        list(map(document, replies)),
        tmp_path,
        "{{ text }}",
        kind="prompt",
        reply_schema=schema,
    )
    assert [one.reason or one.record["year"] for one in outcomes] == [1889, "invalid", "unparsable"]
    assert bodies[0]["response_format"]["json_schema"]["schema"] == schema


def test_the_cap_is_checked_over_all_documents_before_any_call(tmp_path):
    documents = [document(f"Page {number}.") for number in range(1200)]
    prices = {"input_price": 0, "output_price": 1, "max_cost": 1}
    with pytest.raises(BuildError, match=r"1,200 calls may cost up to 1\.2288"):
        run(lambda *_: pytest.fail("paid"), documents, tmp_path, "{{ text }}", prices, kind="prompt")


@pytest.mark.parametrize(
    ("template", "message"),
    [("a\n{% if %}", r"own\.jinja, line 2"), ("{{ text.nothing.more }}", "fails on document a")],
)
def test_a_faulty_template_is_named(tmp_path, template, message):
    with pytest.raises(BuildError, match=message):
        run(lambda *_: "Yes.", [document("Page.")], tmp_path, template, kind="prompt")


def test_documents_are_chosen_by_any_column_and_a_larger_sample_holds_a_smaller():
    ids = [fingerprint.of_value(number)[:20] for number in range(200)]
    documents = pl.LazyFrame({"id": ids, "number": range(200)}).with_columns(
        kept=pl.col("number") > 9,
        topic=pl.when(pl.col("number") % 2 == 0).then(pl.lit("Health")),
        metadata=pl.format('{{"tags": ["all", "t{}"]}}', "number"),
    )

    def chosen(count=None, among=documents, **where):
        job = Synthesis(kind="label", llm="any", where=where)
        return set(choose(among, job.where, count, 1, "key").collect()["number"])

    assert chosen(topic="health", number={"most": 14}) == {10, 12, 14}
    assert chosen(**{"metadata.tags": ["t5", "t50"]}) == {50} and not chosen(5, topic=[])
    assert len(chosen(20)) == 20 and chosen(20) == chosen(20, documents.reverse()) < chosen(40)
    with pytest.raises(BuildError, match=r"key\.where\.topics: .*topic"):
        chosen(topics="Health")


def test_labels_are_of_documents_that_no_rule_on_quality_has_seen():
    config = parse_config(
        {
            "llms": {"local": {"url": "http://localhost/v1", "model": "any"}},
            "sources": {"web": {"path": "web.jsonl"}, "new": {"path": "synthesis:new"}},
            "synthesis": {"grades": {"kind": "label", "llm": "local"}, "new": {"kind": "rephrase", "llm": "local"}},
            "classifier": {"labels": ["synthesis:grades"]},
            "filter": {
                "top_quality": 0.1,
                "metadata": {"model": {"none_of": ["old"]}},
                "by_source": {"web": {"min_quality": 0.7}, "new": {"min_words": 5}},
            },
        }
    )
    grades, new = first_pass_of(config, "grades"), first_pass_of(config, "new")
    assert (grades.filter.min_quality, grades.filter.top_quality, grades.filter.by_source) == (None, None, {})
    assert ([*new.sources], [*new.synthesis], new.filter.top_quality) == (["web"], ["grades"], 0.1)
    assert not new.filter.metadata


def test_answers_keep_their_earlier_turns_and_reasoning_and_are_labelled_where_the_answer_is_known(tmp_path):
    replies = [r"<think>六七四十二。</think>共有 \boxed{42} 个。", r"共有 \boxed{41} 个。", "很多。"]
    seed = Seed("一共有多少个？", "42", earlier=(("user", "六盒，每盒七个。"), ("assistant", "好的。")))
    job = Synthesis(kind="answer", llm="any", seeds="any", samples=3)
    with serving(lambda _, body: replies[body["seed"] - 1]) as server:
        right, wrong, unclear = answering.generate(job, Prompt("key", "answer"), [seed], client_of(server, tmp_path))
    assert (right.record["label"], wrong.record["label"], unclear.reason) == (True, False, "no_final_answer")
    assert [turn["content"] for turn in right.record["messages"][1:3]] == ["好的。", "一共有多少个？"]
    assert right.record["messages"][-1]["reasoning_content"] == "六七四十二。"
    sent = server.calls[0]["body"]["messages"]
    assert len(sent) == 3 and "一步一步" in sent[-1]["content"]


def test_prompts_to_answer_come_as_conversations_or_as_plain_lines(tmp_path):
    def seeds(name, content, **settings):
        (tmp_path / name).write_text(content, encoding="utf-8")
        job = Synthesis(kind="answer", llm="any", seeds=name, **settings)
        found, _ = choose_seeds(
            job,
            [pinned(tmp_path / name)],
            Extract(),
            Guard([], None, Redact()),
            "key",
        )
        return sorted((seed.text, seed.earlier) for seed in found)

    assert seeds("a.jsonl", '{"turns": ["Write a poem.", "Make it shorter."]}') == [("Write a poem.", ())]
    assert seeds("a.txt", "Why?\r\n\r\n为什么？\r\n", separator="\n") == [("Why?", ()), ("为什么？", ())]
    with pytest.raises(BuildError, match="set `text_field`"):
        seeds("b.jsonl", '{"text": "Why?"}')


def test_the_replies_made_from_a_document_can_be_erased(tmp_path):
    requests = [Request(name, 10, document=name) for name in ("gone", "stays")]
    with serving(lambda prompt, _: f"All about what {prompt}.") as server:
        client_of(server, tmp_path).ask(requests)
    journal, tracked = tmp_path / "journal.sqlite", tmp_path / "replies/stage/name"
    Replies(journal, tracked).track()
    assert Replies(journal, tracked).forget(["gone", "unknown"]) == 1
    assert b"what gone" not in journal.read_bytes() and b"what stays" in journal.read_bytes()
    assert pl.read_parquet(tracked / "*.parquet")["text"].to_list() == ["All about what stays."]


def test_replies_that_0_2_0_stored_are_read(tmp_path):
    (tracked := tmp_path / "replies/stage/name").mkdir(parents=True)
    reply = Reply("Yes.", "stop", 3, 1)
    pl.DataFrame([{"key": "k", **reply._asdict()}]).write_parquet(old := tmp_path / "old")
    old.rename(tracked / f"{fingerprint.of_file(old)}.parquet")
    replies = Replies(tmp_path / "journal.sqlite", tracked)
    assert replies.find(["k"]) == {"k": reply}
    replies.track()
    assert len(list(tracked.glob("*.parquet"))) == 1
