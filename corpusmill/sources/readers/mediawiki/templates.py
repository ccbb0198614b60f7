"""What wiki templates show. A dump's articles do not hold their code, so this knows the common families by name."""

import re
from collections.abc import Callable
from functools import lru_cache

from corpusmill.core.text.markdown_writer import lowered, raised
from corpusmill.sources.readers.mediawiki import values
from corpusmill.sources.readers.mediawiki.values import Call

Writer = Callable[[Call], str]  # gives "" if it cannot tell
NOTHING = "\x01"  # where a reference or the like stood

# Maintenance tags that may enclose the words that they question, and then show them.
_ENCLOSING_TAG = re.compile(
    r"(?:citation needed|cn|fact|clarify|dubious|failed verification|original research)[ -]span|cns|refnec"
    r"|référence (?:nécessaire|souhaitée)|senza fonte|[来來]源[请請]求|[请請]求[来來]源|要出典範囲"
)
# References, notes, maintenance tags, icons and boxes. They are no part of the sentence that they stand in.
_SILENT = re.compile(
    r".*image(?:s| crop)?|hatnote|details\d?|external media|sister project links|geographic location|reflist|"
    r"v?cite\b.*|citation.*|sfn.*|harv|harvcol|efn.*|refn?|rp?|ref[ -].*|note(?:ta|tag|[ -]label)?|#tag:ref|fn|cn"
    r"|fact|.*\b(?:needed|inline|icon|stub)|.*\?|when|who|whom|where|which|why|by whom|according to whom"
    r"|dubious|dead link|failed verification|better source|verify source|update.*|full|or|.*-(?:fn|note)|in lang"
    r"|flag(?:icon|deco).*|anchors?|clear|-|nowrap (?:begin|end)|audio-ipa|listen|legend|ntsh|hs|.*infobox.*|.*taxobox"
    r"|navbox.*|main|see also|further|defaultsort|displaytitle|short description|use .* dates|toc.*|div col end|col-.*"
    r"|ref(?:begin|end)|wayback|webarchive|(?:subscription|registration) required|zwj|zwsp|shy|wbr|réf.*|,"
    r"|ouvrage|article|lien web|harvsp|drapeau|[a-z]{2}-icon|literatur|internetquelle|anker|belege.*|fn?z"
    r"|cita (?:web|libro|requerida|publicación)|harvnp|нет аи|уточнить|источник.*|переход|флаг|якорь"
    r"|查[证證][请請]求|[注註]|[参參]|需要.*|原[创創]研究|要出典.*|要検証|誰2?|いつ"
    r"|출처.*"
)
_CONSTANTS = {
    **dict.fromkeys(("nbsp", "spaces", "space", "thinsp", "sp", "hsp", "ns", "br", "break"), "\xa0"),
    **dict.fromkeys(("snd", "snds", "spnd", "spaced ndash", "spaced en dash", "sndash", "dash"), " – "),
    **dict.fromkeys(("·", "dot", "•", "middot"), " · "),
    **{"ndash": "–", "mdash": "—", "mdashb": "—", "--": "—", "nbhyph": "-", "!": "|", "!!": "||", "pipe": "&#124;"},
    **{"=": "=", "'": "’", "'s": "’s", "' \"": "’”", '-"': '"', "\\": " / ", "okina": "ʻ", "end": "|}", "times": "×"},
    **{"pi": "π", "eqm": "⇌", "co2": "CO2", "h2o": "H2O", "extinct": "†", "kia": "†", "ya": "✓", "na": "✗"},
    **{"carbon": "C", "hydrogen": "H", "oxygen": "O", "nitrogen": "N"},
    **{"av jc": "av. J.-C.", "ap jc": "apr. J.-C.", "etc.": "etc."},
}
_SHOW_THEIR_TEXT = (
    "nowrap|nobr|small(?:er)?|big|larger?|midsize|sc|small ?caps|abbr|abréviation|tooltip|ipa(?:s?link)?|api"
    "|vanchor|em|strong|var|mvar|math|u|nobold|noitalic|longitem|key ?press|center|kbd|samp|mono|nihongo2|proper name"
    "|[專专]名|petit|railgauge|vr|not a typo|visible anchor|ruby|nq|nastaliq|script/.+|unicode|polytonic|url"
    "|audio-nohelp|bartable"
)
_MUSIC = {"flat": "♭", "b": "♭", "sharp": "♯", "#": "♯", "natural": "♮", "doubleflat": "𝄫", "doublesharp": "𝄪"}
_PHONEMES = str.maketrans("',_:@IEUAONSZTD", "ˈˌ ːəɪɛʊɑɔŋʃʒθð")  # from their spellings in ASCII
_SHIP_NUMBER = {"1": "{id}", "2": "{name}", "3": "{name} ({id})", "6": "{prefix} {name}"}


def _first(*keys: str) -> Writer:
    return lambda call: call.first(*keys)


def _around(pattern: str) -> Writer:
    return lambda call: call["1"] and pattern.format(call["1"])


def _joined(separator: str, most: int | None = None) -> Writer:
    return lambda call: separator.join(call.places[:most])


def _with_others(*parts: str) -> str:
    first, *rest = [part for part in parts if part] or [""]
    return f"{first} ({', '.join(rest)})" if rest else first


def _ship(prefix: str, name: str, number: str, form: str) -> str:
    pattern = _SHIP_NUMBER.get(form, "{prefix} {name} ({id})" if number else "{prefix} {name}")
    return name and pattern.format(prefix=prefix, name=name, id=number).strip()


def _quotation(call: Call) -> str:
    text = call.first("text", "quote", "Text", "1")
    author = call.first("author", "sign", "Autor", "2")
    return text and f"<blockquote>{text}{author and ' — '}{author}</blockquote>"


def _list(call: Call) -> str:
    mark = "#" if call.name.lower() == "ordered list" else "*"
    return "".join(f"\n{mark}{item}" for item in call.places) + "\n"


def _cited_in_prose(call: Call) -> str:
    *authors, year = call.places or [""]
    return " & ".join(authors) + (f" ({year})" if call.name.lower() != "harvnb" else f" {year}") if authors else ""


def _phonemes(call: Call) -> str:
    sounds = "".join(part for part in call.places if not re.fullmatch("[A-Z]{2}|lang|pron|local|also|[a-z]{4,}", part))
    return sounds and "/" + sounds.replace(",_", "\t").translate(_PHONEMES).replace("\t", ", ") + "/"


def _chemical(call: Call) -> str:
    """A charge is raised, so that it does not join the count before it."""
    return "".join(raised(part) if re.fullmatch(r"\d*[-+−]", part) else part for part in call.places)


def _century(call: Call) -> str:
    era = " av. J.-C." if call.name.startswith("-") else ""
    number = call["1"].upper()
    return f"{number}{'er' if number == 'I' else 'e'} siècle{era}" if re.fullmatch("[IVX]+", number) else ""


def _other_wiki(call: Call) -> str:
    """A link to an article that only another language has. Older calls begin with that language's code."""
    title = call["2"] if re.fullmatch("[a-z]{2}", call["1"]) else call["1"]
    return call.first("lt", "texte", "label", "fr") or title


def _foreign(call: Call) -> str:
    """-{ }- keeps it from being converted to a Chinese article's script."""
    text = call.first("text", "texte", "1" if "-" in call.name.removeprefix("rtl-") else "2")
    return f"-{{R|{text}}}-" if text and call.language == "zh" else text


_WRITERS: dict[str, Writer] = {
    _SHOW_THEIR_TEXT: _first("1"),
    "formatnum|nts": lambda call: call["1"] and call["prefix"] + values.number(call),
    "sic": lambda call: "".join(call.places).removeprefix("?") or "[sic]",
    "w|wp|wikt|color|colour|sort|resize|script|font ?color|audio": lambda call: call.places[-1] if call.places else "",
    "clarify|vague": lambda call: call["text"] or NOTHING,
    "transl|transliteration": _first("3", "2"),
    "tsl|translink": _first("4", "3", "2"),
    "link-[a-z-]+|l[ejk]|ilh": _first("d", "3", "1"),
    "ill|interlanguage link(?: multi)?|lien|仮リンク|iw|нп\\d?": _other_wiki,
    "langx?|langue|rtl-lang|native name|wikt-lang|lang-.+": _foreign,
    "ipa-.+": _around("[{}]"),
    "ipac-en": _phonemes,
    "respell": lambda call: "-".join(part for part in call.places if part != "'").replace("-_-", " "),
    "linktext": _joined(""),
    "flag(?:u|country|athlete)?|pays|fb": lambda call: (
        call["name"] or values.country(call["1"], call.language) or call["1"]
    ),
    "yes|no|n/a|won|nom|partial|maybe|tba|unknown": lambda call: (
        call["1"] or {"n/a": "N/A", "nom": "Nominated", "tba": "TBA"}.get(call.name.lower(), call.name.capitalize())
    ),
    "increase(?:negative|neutral)?": lambda call: "▲",
    "decrease(?:positive|neutral)?": lambda call: "▼",
    "currency": lambda call: call["2"] and f"{call['1']} {call['2']}",
    "euro|höhe": lambda call: call["1"] and f"{call['1']} {'€' if call.name.lower() == 'euro' else 'm'}",
    "n°|numéro": _around("n° {}"),
    "heure": lambda call: call["1"] and f"{call['1']} h {call['2']}".strip(),
    "siglo": _around("siglo {}"),
    "sortname": _joined(" ", 2),
    "bible(?:ref|verse)": lambda call: " ".join(call.places[: 2 + call["1"].isdecimal()]),
    "convert|cvt": values.measure,
    "unité|nombre|nb|num|unidad": values.quantity,
    "(?:birth|death|start|end)[ -]date.*|dts|bda|dda": values.date,
    "date-?|date de (?:naissance|décès)|datum|fecha|data|дата": values.date,
    "oldstyledate": lambda call: call["3"] and f"{call['1']} [O.S. {call['3']}] {call['2']}",
    "as of": values.as_of,
    "circa|c\\.|ca": lambda call: f"c. {' – c. '.join(call.places)}".strip(),
    "-?s-?": _century,
    "\\d+e|[ivx]+e|[1i](?:er|re)": lambda call: " ".join([call.name, *call.places]),
    "s?frac|fraction|bruch": values.fraction,
    "val": values.value,
    "e|x10\\^?": lambda call: f"×10{raised(call['1'])}" if call["1"] else "e" * (call.language == "fr"),
    "sup|exp": _around(raised("{}")),
    "sub|ind": _around(lowered("{}")),
    "10\\^": _around(f"10{raised('{}')}"),
    "coord": lambda call: "\xa0" if call["display"] in ("title", "t") else values.coordinates(call),
    "music": lambda call: _MUSIC.get(call["1"], ""),
    "bd": lambda call: f"{call['1']}{call['2']}—{call['3']}{call['4']}",
    "nihongo3?|japonais": lambda call: _with_others(call["1"], call["2"], call["3"]),
    "zh|zh-.*": lambda call: ", ".join(filter(None, map(call.get, ("1", "c", "s", "t", "p")))),
    "chem2?": _chemical,
    "(?:simple)?nuclide2?": _joined("-", 2),
    "hlist|flatlist|unbulleted list|ubl": _joined(", "),
    "(?:ordered|bulleted) list": _list,
    "plainlist|columns-list|div col|colonnes": lambda call: "\n".join(
        ["", *(part for part in call.places if len(part) > 6), ""]
    ),
    "(?:block|[bcr])?quote|quotation|quote box|zitat|citation bloc": _quotation,
    "poem quote|poemquote": lambda call: (text := call.first("text", "1")) and f"<poem>{text}</poem>",
    "ship": lambda call: _ship(call["1"], call["2"], call["3"], call["4"]),
    "hm[a-z]{,2}s|us[n]?s|uscgc|sms|rms|ss|mv|ms": lambda call: _ship(
        call.name.upper(), call["1"], call["2"], call["3"]
    ),
    "harvtxt|harvp|harvnb": _cited_in_prose,
    "isbn|issn|oclc|rfc|pmid|doi": lambda call: call["1"] and f"{call.name.upper()} {call['1']}",
    "[a-z]{,2}[$£€¥]": lambda call: call.name.upper() + call["1"],
    "angbr": _around("⟨{}⟩"),
    "sqrt": _around("√({})"),
    "code": _around("<code>{}</code>"),
    "[書书]名": _around("《{}》"),
}
_WRITER = re.compile("|".join(f"({names})" for names in _WRITERS))


def says_nothing(call: Call) -> str:
    """The writer of silent templates, which the caller need not run."""
    return NOTHING


@lru_cache(1 << 14)
def writer_of(name: str, language: str) -> Writer | None:
    lower = name.lower()
    if language == "fr" and lower == "sp":  # a span of centuries, and elsewhere a space
        return None
    if lower in _CONSTANTS:
        return lambda call: _CONSTANTS[lower]
    if language == "fr" and lower == "citation":  # elsewhere a reference
        return _around("« {} »")
    if language == "de" and re.fullmatch("[a-z]{2,3}S", name):  # a word in another language, as in {{enS|mill}}
        return _first("1")
    if _ENCLOSING_TAG.fullmatch(lower) or (language == "zh" and lower in ("fact", "citation needed")):
        return lambda call: call.first("text", "1") or NOTHING
    if match := _WRITER.fullmatch(lower):
        return list(_WRITERS.values())[(match.lastindex or 0) - 1]
    if _SILENT.fullmatch(lower):
        return says_nothing
    return values.by_code if len(name) <= 3 and name.isupper() else None
