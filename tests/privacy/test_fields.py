import json
import random
import sys
from urllib.parse import quote, quote_plus

import polars as pl
import pytest

from benchmarks.privacy import generated
from corpusmill.config.redact import Redact
from corpusmill.core.tables.cleaned import KINDS
from corpusmill.core.tables.contract import NAME, Column, Table
from corpusmill.pipeline.validation import checked
from corpusmill.prepare.privacy import fields
from corpusmill.prepare.privacy.fields import redact_fields, redact_json
from tests.privacy.test_redaction import BEGIN, BODY, END, REDACTED

SECRET = "q8Zr3LmT0vXw7KpB2nYc"
GITHUB = f"ghp_{SECRET}{SECRET[::-1][:16]}"
CHANGED = {
    "https://jo:hunter2@site.example/a": "https://site.example/a",
    "ftp://jo@corp.example:p@ss@203.0.113.5/a@b": "ftp://203.0.113.5/a@b",
    "https://site.example/?email=jo@corp.example&page=2": "https://site.example/?email=[EMAIL]&page=2",
    "https://site.example/u/jo.li%40corp.example/posts": "https://site.example/u/[EMAIL]/posts",
    "https://site.example/?to=%2Fa%3Fu%3Djo%2540corp.example": "https://site.example/?to=%2Fa%3Fu%3D[EMAIL]",
    f"https://site.example/hook/{GITHUB}/run": "https://site.example/hook/[API_KEY]/run",
    f"https://site.example/?a=1&X-Amz-Signature={SECRET}#top": "https://site.example/?a=1&X-Amz-Signature=[API_KEY]#top",
    f"https://site.example/a;jsessionid={SECRET}": "https://site.example/a;jsessionid=[API_KEY]",
    f"https://site.example/#access_token={SECRET}&x=%E4": "https://site.example/#access_token=[API_KEY]&x=%E4",
    f"https://site.example/?next=%2F%3Fkey%3D{SECRET}": "https://site.example/?next=%2F%3Fkey%3D[API_KEY]",
    "//jo:hunter2@site.example/?api_key=correct-horse-battery": "//site.example/?api_key=[API_KEY]",
    "https://site.example/?sig=9f86d081884c7d65": "https://site.example/?sig=[API_KEY]",
    "https://site.example/?user=jo&Password=abc": "https://site.example/?user=jo&Password=[API_KEY]",
    "https://site.example/?phone=%2B86+138-1234-5678&b=2": "https://site.example/?phone=[PHONE]&b=2",
    "https://site.example/call/202-555-0143/536-90-4399.html": "https://site.example/call/[PHONE]/[SSN].html",
    "https://site.example/u/13812345678?c=4111111111111111": "https://site.example/u/[PHONE]?c=[CARD]",
    "http://93.184.216.34/ip/93.184.216.35?q=202+555+0143": "http://93.184.216.34/ip/[IP]?q=[PHONE]",
    "https://site.example/?q=%E7%94%B5%E8%AF%9D62345678&ssn=536904399": "https://site.example/?q=%E7%94%B5%E8%AF%9D[PHONE]&ssn=[SSN]",
    "https://site.example/tel/2025550143/DE89370400440532013000": "https://site.example/tel/[PHONE]/[IBAN]",
    "mail.zip/jo@corp.example/cv_536-90-4399.txt": "mail.zip/[EMAIL]/cv_[SSN].txt",
    "202-555-0143_cv.txt": "[PHONE]_cv.txt",
    "张三_13812345678_11010519491231002X.docx": "张三_[PHONE]_[RESIDENT_ID].docx",
    "All rights reserved; call (202) 555-0143 or jo&#64;corp.example": "All rights reserved; call [PHONE] or [EMAIL]",
}
ORDINARY = [
    "CC-MAIN-20240220211055-20240221001055-00000.warc.gz",
    "ee382200221020145685",
    "2305.03393.tar.gz/train-00000-of-00041-9f86d081884c7d65.parquet",
    "https://site.example/phone/1234567.html?p=13812345678",
    "https://site.example/2024/05/12/best-phone-deals-12345678",
    None,
    "",
    "http://8.8.8.8:8080/item/13812345678?id=4111111111111111",
    "https://site.example/commit/9f86d081884c7d659a2feaa0c55ad015a3bf4f1b?hotel=20240101",
    "https://site.example/how-to-ask-questions-about-a-token-key-password-2024.html",
    "https://site.example/@jo/logo@2x.png?q=%E4%BD%A0%20%C4%E3",
    "https://site.example/view.php?key=20140811010005555&forgotpassword=1",
    "https://site.example/images//logo@2x.png",
    "https://site.example/?key=getting-started-guide&sort_key=publication_date&session=2023-regular-session",
    "https://site.example/npm/vite@5.1.0/a.js",
    f"https://site.example/?key=2&session=spring&mobile=1&monkey={SECRET}&keyword={SECRET}&password=",
    "https://site.example/s?key=%E5%8C%97%E4%BA%AC%E5%A4%A9%E6%B0%94",
]


def redacted(urls, **settings):
    return redact_fields(pl.Series(urls, dtype=pl.String), Redact(**settings)).to_list()


def test_only_what_is_personal_changes():
    assert redacted([*CHANGED, *ORDINARY]) == [*CHANGED.values(), *ORDINARY]
    assert redacted([*CHANGED.values()]) == [*CHANGED.values()]


def test_the_settings_hold():
    assert redacted([*CHANGED], **dict.fromkeys(KINDS, False)) == [*CHANGED]
    assert redacted(["/?pwd=ab&e=jo@corp.example"], placeholder="$KIND") == ["/?pwd=$API_KEY&e=$EMAIL"]


@pytest.mark.parametrize("placeholder", ["[KIND]", '"KIND\\'])
def test_metadata_stays_json(placeholder):
    given = {"stars": 13812345678, "by": ['"Jo"\njo@corp.example'], "link": "/?pwd=ab", "note": "50%22 好"}
    metadata = pl.Series([None, json.dumps(given), '{"a": "b"}'])
    none, changed, same = redact_json(metadata, Redact(placeholder=placeholder))
    email, key = (placeholder.replace("KIND", kind) for kind in ("EMAIL", "API_KEY"))
    assert json.loads(changed) == given | {"by": [f'"Jo"\n{email}'], "link": f"/?pwd={key}"}
    assert (none, same) == (None, '{"a": "b"}')


def test_metadata_is_read_to_any_depth_with_its_keys():
    given = {
        "pem": f"{BEGIN}\n{BODY}\n{END}",
        "people": [{"jo@corp.example": 1, "li@corp.example": 2, "Phone 1": 2025550143.0, "tel": {"home": "5550100"}}],
        "inner": json.dumps({"ssn": 536904399}),
        "password": "hunter2",
        "score": 0.4111111111111111,
    }
    assert json.loads(redact_json(pl.Series([json.dumps(given)]), Redact()).item()) == {
        "pem": f"{BEGIN}\n[PRIVATE_KEY]\n{END}",
        "people": [{"[EMAIL]": 1, "[EMAIL] #2": 2, "Phone 1": "[PHONE]", "tel": {"home": "[PHONE]"}}],
        "inner": '{"ssn": "[SSN]"}',
        "password": "[API_KEY]",
        "score": 0.4111111111111111,
    }


def test_a_password_in_metadata_is_replaced_whole():
    column = pl.Series(['{"password":"ab#Cd9&x y","note":"ab#Cd9&x y"}'])
    assert redact_json(column, Redact())[0] == '{"password":"[API_KEY]","note":"ab#Cd9&x y"}'
    assert redact_json(pl.Series(['{"password":83920174}']), Redact())[0] == '{"password":"[API_KEY]"}'


def test_a_field_loses_all_that_a_text_does():
    same = {text: after for text, after in REDACTED.items() if not text.startswith(("http://[", "postgres:"))}
    assert redacted([*same]) == [*same.values()]


def test_the_quick_look_passes_over_nothing(monkeypatch):
    values = [value for _, value, _ in generated("zh", 20, random.Random(0))] + [*REDACTED]
    forms = ["{}", "https://site.example/2024/05/{}/1", "a-{}.txt", "/?id={}&b=2"]
    given = [form.format(spell(value)) for value in values for form in forms for spell in (str, quote, quote_plus)]
    quick = redacted(given)
    monkeypatch.setattr(fields, "_suspects", pl.Series.unique)
    assert quick == redacted(given) != given


def test_a_new_column_is_redacted_unless_it_says_why_not():
    table = Table("new", {"note": Column(pl.String), "tags": Column(pl.List(pl.String)), "source": NAME})
    frame = pl.DataFrame({"note": ["jo@corp.example"], "tags": [["202-555-0143", "a"]], "source": ["202-555-0143"]})
    assert checked(table, frame, "test").row(0) == ("[EMAIL]", ["[PHONE]", "a"], "202-555-0143")
    assert checked(table.under(Redact(email=False)), frame, "test")["note"].item() == "jo@corp.example"


def test_a_rule_on_a_value_that_is_taken_out_is_refused(workspace):
    workspace.write_jsonl("raw/a.jsonl", [{"text": "Some words.", "by": "jo@corp.example"}])
    workspace.set({"sources.a": {"path": "raw/a.jsonl", "metadata": ["by"]}})
    workspace.set({"filter.metadata.by": {"none_of": ["Jo", 7, "jo@corp.example"]}})
    preflight = sys.executable, "-m", "corpusmill.run", "preflight"
    assert "filter.metadata.by lists a value that is stored as '[EMAIL]'" in workspace.run(*preflight, fails=True)
    workspace.set({"redact.email": False})
    workspace.run(*preflight)
