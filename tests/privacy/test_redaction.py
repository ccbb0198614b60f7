import gzip
import random
import re

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from benchmarks.privacy import generated, recall, synthetic
from corpusmill.config.clean import Clean
from corpusmill.config.redact import Redact
from corpusmill.core.tables.cleaned import REDACTIONS
from corpusmill.core.text.buffers import to_texts
from corpusmill.pipeline.validation import checked
from corpusmill.prepare.cleaning.shard import Cleaner, clean_texts
from corpusmill.prepare.privacy import candidates, redaction
from corpusmill.prepare.privacy.redaction import redact

# Keys are put together here, so that scanners do not take this file for a leak.
RANDOM = "x7Kq2Lm9Zp4Rt8Vw1Yb6Nc3Hd5Jf0Gs2Qe9Ua7Ti4Oo"
BODY = "\n".join([RANDOM + RANDOM[:21]] * 3 + ["Zm9v=="])
BEGIN, END = (f"-----{word} RSA PRIVATE " + "KEY-----" for word in ("BEGIN", "END"))
WEB_TOKEN = ".".join(["eyJhbGciOiJIUzI1NiIsInR5cCI6IkpXVCJ9", "eyJzdWIiOiIxMjM0NTY3ODkwIiwibmFtZSI6IkpvIn0", RANDOM])

REDACTED = {
    "网址：http://www.corp.com，邮箱：hr@corp.com": "网址：http://www.corp.com，邮箱：[EMAIL]",
    "http://corp.com:8080或联系zhangsan@corp.com": "http://corp.com:8080或联系[EMAIL]",
    '{"url":"http://corp.com","email":"john.doe@corp.com"}': '{"url":"http://corp.com","email":"[EMAIL]"}',
    "Jo,https://corp.com,jo@corp.com": "Jo,https://corp.com,[EMAIL]",
    "Li@Mail.Corp.Edu.Cn, tan@np.edu.sg": "[EMAIL], [EMAIL]",
    "欢迎咨询13812345678/13912345678/13712345678": "欢迎咨询[PHONE]/[PHONE]/[PHONE]",
    "电话：010-62345678/62345679": "电话：[PHONE]",
    f"BOT_TOKEN={RANDOM}": "BOT_TOKEN=[API_KEY]",
    "postgres://app:Zk3m:Q9vx@db.corp.com/x": "postgres://app:[API_KEY]@db.corp.com/x",
    "postgres://app:Zk3m$Q9*vx@db.corp.com/x": "postgres://app:[API_KEY]@db.corp.com/x",
    f"{WEB_TOKEN}{RANDOM * 7} expires": "[API_KEY] expires",
    "请联系li@corp.example获取": "请联系[EMAIL]获取",
    "邮箱：li＠corp．cn。": "邮箱：[EMAIL]。",
    "Write to o'brien+tag@mail.co.uk.": "Write to [EMAIL].",
    "send(b'józef_k@poczta.pl')": "send(b'[EMAIL]')",
    "Ask jo@corp.com.Then wait": "Ask [EMAIL].Then wait",
    r"[jo\_k@corp.museum](mailto:jo_k@corp.museum)": "[[EMAIL]](mailto:[EMAIL])",
    "jo [at] corp [dot] org, or jo(at)corp.org": "[EMAIL], or [EMAIL]",
    "jo[@]corp[.]org, or jo (@) corp.org": "[EMAIL], or [EMAIL]",
    "手机13812345678，编号13812345678901": "手机[PHONE]，编号13812345678901",
    "jo.li @ gmail.com, jo at gmail dot com, jo AT corp DOT org, jo{at}corp.org": ", ".join(["[EMAIL]"] * 4),
    "邮箱zhang#163.com（把#换成@），或li（at）corp.cn": "邮箱[EMAIL]（把#换成@），或[EMAIL]",
    "AccountKey=Qz7vK2mR9xLp4TnW8sYb3HdF6gJc1AeU==;": "AccountKey=[API_KEY];",
    "请拨打13812345678咨询": "请拨打[PHONE]咨询",
    "王先生１３８１２３４５６７８，李女士138-1234-5679": "王先生[PHONE]，李女士[PHONE]",
    "电话：010-62345678、62345679": "电话：[PHONE]、[PHONE]",
    "Try (202) 555-0143 or 1-202-555-0178 x12.": "Try [PHONE] or [PHONE].",
    "Help Line+91 9000000123": "Help Line[PHONE]",
    "Leeds (+44 113 496 0123), Paris 01 84 17 61 18": "Leeds ([PHONE]), Paris [PHONE]",
    "Learn more by calling: 1202 5550143": "Learn more by calling: [PHONE]",
    "Jo, 1202 5550143 (WhatsApp)": "Jo, [PHONE] (WhatsApp)",
    "Tel: 555 0100 (24 hours)": "Tel: [PHONE] (24 hours)",
    '{"phone": "2025550143"}': '{"phone": "[PHONE]"}',
    "Blocked 93.184.216.34, and DNS 5.9.12.3.": "Blocked [IP], and DNS [IP].",
    "Try the server at 12.1.0.2, or connect to 5.9.12.3": "Try the server at [IP], or connect to [IP]",
    "5.9.12.3 is an open resolver": "[IP] is an open resolver",
    "来自114.114.72.19的请求": "来自[IP]的请求",
    "A &amp; jo&#64;host.org, li&#x40;host&#46;org &lt;": "A &amp; [EMAIL], [EMAIL] &lt;",
    "&#106;&#111;&amp;#64;&#104;ost.org or jo\\u0040host.org": "[EMAIL] or [EMAIL]",
    "See https://a.org?q=%E4%BD%A0%20jo%40host.org&to=li@host.org": "See https://a.org?q=%E4%BD%A0%20[EMAIL]&to=[EMAIL]",
    "Try (202)&nbsp;555&#45;0143 or tel:%2B44%20113%20496%200123": "Try [PHONE] or tel:[PHONE]",
    "聯絡電話：03-555-0142 行動: 0912-345678": "聯絡電話：[PHONE] 行動: [PHONE]",
    "請找陳小姐 0912-345-678": "請找陳小姐 [PHONE]",
    "to = jo@corp.com": "to = [EMAIL]",
    "http://[2606:4700:4700::6810]:80/": "http://[[IP]]:80/",
    "Paid with 4111 1111 1111 1111 123.": "Paid with [CARD] 123.",
    "Jo,378282246310005,12/29": "Jo,[CARD],12/29",
    "银行卡6200000000000005已绑定": "银行卡[CARD]已绑定",
    "To DE89 3704 0044 0532 0130 00 EUR 5": "To [IBAN] EUR 5",
    "MT84MALT011000012345MTLCAST001S": "[IBAN]",
    "住户11010519491231002X已登记": "住户[RESIDENT_ID]已登记",
    "Jo, 536-90-4399; SSN 536904398": "Jo, [SSN]; SSN [SSN]",
    f"KEY={'AKIA'}Q7R2M4K6P3T5W2ZB": "KEY=[API_KEY]",
    f"use ghp_{RANDOM[:36]} or sk-proj-{RANDOM}.": "use [API_KEY] or [API_KEY].",
    f'api_key = "{RANDOM}=="': 'api_key = "[API_KEY]"',
    f"Cookie: id={WEB_TOKEN};": "Cookie: id=[API_KEY];",
    "postgres://app:h4Tq9zzL@db.corp.com/x": "postgres://app:[API_KEY]@db.corp.com/x",
    f"{BEGIN[5:]}\n{BODY}\n\n{END[5:]}": f"{BEGIN[5:]}\n[PRIVATE_KEY]\n\n{END[5:]}",
    f"{BEGIN}\n{BODY}\n{END}\nDone": f"{BEGIN}\n[PRIVATE_KEY]\n{END}\nDone",
    f"{BEGIN}\n{BODY}\n{END}".replace("\n", r"\n"): rf"{BEGIN}\n[PRIVATE_KEY]\n{END}",
    **{
        f"{BEGIN}\n{BODY}\n{END}".replace("-----", dashes): f"{BEGIN}\n[PRIVATE_KEY]\n{END}".replace("-----", dashes)
        for dashes in ("—–", "——-", "-—-", "–––––", "−−−−−", "－－－－－")
    },
}

UNCHANGED = [
    "Its IP address is 8.8.8.8. Or ping 1.1.1.1, 114.114.114.114 or 2001:4860:4860::8888, and mail user@example.com.",
    "《阿兹卡班的囚徒》（ISBN: 9780747542155）。",
    "Widths of 250-500-1000 mg. Mobile users: 48213977 in total. The phone sold 13500000001 yuan.",
    "LIMIT = +2147483647\nscores = weights@inputs.data",
    "After we moved from 11.2.0.4 to 12.1.0.2 the database server was faster. Photo editor 24.1.0.166 crashed.",
    "A 50%40% split &#64; noon, 100%20000 &nbsp;2024",
    "openresty/1.21.4.1",
    "Section 5.4.3.2, then 6.1.2.3",
    "Start the server. See 3.2.1.4.\n## 3.2.1.4 Server errors\nThe server runs version 2.4.1.7",
    "Chrome/58.0.3029.83 Mobile; numpy==1.26.44.55; Version=4.0.0.0; EC 2.7.11.1",
    "doi:10.1016/j.cell.2008.10.015 and 10.1111/j.1467-6494.2012.00793.x",
    "ISBN 978-0-306-40615-7, ISBN 0-306-40615-2, 书号9787020002207",
    "Call on 2024-09-14, phone me 14.09.2024 or in 1999-2004; 电话会议于20240914举行",
    "192.168.1.1 10.0.0.7 127.0.0.1 255.255.255.0 203.0.113.9 224.0.0.251 2001:db8::1:2 fe80::1",
    "git clone git@github.com:a/b; logo@2x.png; npm i vite@latest; y = W@x.data + a@self.net; @app.route",
    "x[2000::10]; at 2023:10:11; t = 1700000000123",
    "2**52 = 4503599627370496, pi = 3.141592653589793, 4111111111111112, 0.4111111111111111",
    "$((26+24)(26-24)-10-10)$ and 200 phones = $<<3000/200=15>>15 and 3 +12345678901",
    "总投资13500000000元，人口达到14123456789人",
    "Draw: 03 11 24 35 48; bytes 48 b9 01 20 00 04 80; bits 0110 1001 0011",
    "Part no. 536-904-3991; 000-12-3456; 110105194912310021; DE89 3704 0044 0532 0130 01",
    f"sha = '{RANDOM}'; api_key = 'your-api-key-goes-here-1234'; sk-learn-compatible-estimators",
    f"if line == '{BEGIN}': inside = True",
    "Sign up at gmail.com, look at the dot com era, see a.html#top.com, meet @ noon. The DOT closed it.",
    "https://user:password@host.com/ and https://shop.com/item/4111111111111111.html",
]


def redacted(*texts, **settings):
    return redact(pl.Series(texts, dtype=pl.String), Redact(**settings))[0].to_list()


@pytest.mark.parametrize(("text", "expected"), REDACTED.items(), ids=range(len(REDACTED)))
def test_personal_data_is_replaced(text, expected):
    assert redacted(text, f"此前。\n{text}\nAfter.") == [expected, f"此前。\n{expected}\nAfter."]


@pytest.mark.parametrize("text", UNCHANGED)
def test_look_alikes_are_left(text):
    assert redacted(text) == [text]


def test_a_value_that_a_line_rule_joins_is_replaced_and_counted():
    texts = pl.Series(["Nothing here.", "Write to jo.ng@mailhost.org or to li.wei[1]@mailhost.org today."])
    cleaner = Cleaner(Clean(boilerplate=False, lines={"remove_citations": True}))
    cleaned, _, counts = clean_texts(texts, "web", cleaner, Redact())
    assert cleaned["text"].to_list() == ["Nothing here.", "Write to [EMAIL] or to [EMAIL] today."]
    assert counts["redactions"].to_list() == [0, 2]


def test_counts_are_by_kind_and_document():
    texts = pl.Series(["a@corp.com b@corp.com 202-555-0143", "", "nothing", "536-90-4399"])
    counts = checked(REDACTIONS, redact(texts, Redact())[1], "test")
    found = counts.select("redactions", "redacted_email", "redacted_phone", "redacted_ssn").rows()
    assert found == [(3, 2, 1, 0), (0, 0, 0, 0), (0, 0, 0, 0), (1, 0, 0, 1)]
    assert redact(texts[:0], Redact())[1].schema == REDACTIONS.schema


def test_a_kind_can_be_left_and_the_placeholder_chosen():
    assert redacted("a@corp.com 202-555-0143", email=False, placeholder="<KIND>") == ["a@corp.com <PHONE>"]
    assert redacted("13812345678@qq.com 请联系", email=False) != ["13812345678@qq.com 请联系"]
    with pytest.raises(ValidationError):
        Redact(placeholder="a@example.com")


PARTS = st.lists(st.sampled_from([*REDACTED, *UNCHANGED, *" \n.-@1(", "phone ", "电话"]), max_size=6).map("".join)


@given(st.lists(PARTS, max_size=4))
def test_redaction_is_idempotent_and_blind_to_other_documents(texts):
    once = redacted(*texts)
    assert redacted(*once) == once == [redacted(text)[0] for text in texts]


@given(st.lists(st.text("0123456789 .-()/a中１", max_size=40), max_size=4))
def test_the_kernel_finds_the_numbers_that_a_pattern_does(texts):
    expected = [
        (index, match[0])
        for index, text in enumerate(texts)
        for match in re.finditer(r"\d(?:[ .()/-]{0,3}\d)*", text)
        if (digits := len(re.findall(r"\d", match[0]))) >= 7
        or (digits >= 4 and (match[0] + re.match(r"[ .()/-]{0,4}", text[match.end() :])[0]).count(".") >= 3)
    ]
    data, offsets = to_texts(pl.Series(texts, dtype=pl.String))
    found = candidates.find_candidates(data, offsets).reshape(-1, 4)
    numbers = [
        (index, bytes(data[start:end]).decode()) for index, sort, start, end in found if sort == candidates.NUMBER
    ]
    assert numbers == expected


@pytest.mark.parametrize("unit", ["a.", "a@", "1.", "1 ", "2001:", "a1B", "KEY-----", "a@b.cc "])
def test_patterns_read_a_bounded_multiple_of_repetitive_text(unit, monkeypatch):
    read = []
    spot = redaction.Spot
    monkeypatch.setattr(redaction, "Spot", lambda text, *span: read.append(len(text)) or spot(text, *span))
    size = 1_000_000 if unit == "a." else 10_000
    redacted(unit * (size // len(unit)))
    assert sum(read) <= 125 * size
    assert unit != "a." or not read


@pytest.mark.parametrize("language", ["en", "zh"])
def test_recall_on_generated_text(language):
    recalls = recall(generated(language, 150, random.Random(1)))
    assert len(recalls) == 7
    assert min(recalls.values()) >= 0.97, recalls


def test_recall_on_labelled_text(real_data):
    recalls = recall(synthetic(real_data))
    assert recalls.pop("phone") >= 0.7
    assert len(recalls) == 5
    assert min(recalls.values()) >= 0.97, recalls


def test_wikipedia_is_left_alone(real_data):
    texts = [gzip.decompress(path.read_bytes()).decode() for path in real_data.glob("wikipedia/*.gz")]
    assert redact(pl.Series(texts), Redact())[1]["redactions"].sum() <= sum(len(text.encode()) for text in texts) / 1e6
