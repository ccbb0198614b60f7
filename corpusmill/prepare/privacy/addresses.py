"""E-mail and IP addresses."""

import re
from collections.abc import Iterator
from functools import cache
from ipaddress import ip_address

from corpusmill.prepare.privacy.credentials import URL_USER
from corpusmill.prepare.privacy.spot import Find, Spot, follows

_ALPHABET = "A-Za-zÀ-ÖØ-öø-ɏЀ-ӿ"  # not `\w`: Chinese text runs straight into an address
_LETTER = f"{_ALPHABET}0-9"
_DOT = r"(?:\.| ?[\[(](?i:dot|\.)[\])] ?)"
_LOCAL_BACKWARDS = re.compile(
    rf"[{_LETTER}_+-](?:(?:[{_LETTER}_%+-]|\.(?!\.)|'(?=[OoDd](?!\w))|(?<=_)\\){{0,63}}[{_LETTER}])?"
)
_DOMAIN = re.compile(rf" ?[{_LETTER}][{_LETTER}-]*(?:{_DOT}[{_LETTER}][{_LETTER}-]*)+")
_LAST_LABEL = re.compile(rf"{_DOT}((?:com|org|net|edu|gov)(?![a-z])|[{_ALPHABET}]+)")
_OPENS_NO_SENTENCE = frozenset({"com", "org", "net", "edu", "gov", "cn", "uk"})
_USUAL_ENDINGS = _OPENS_NO_SENTENCE | {"de", "io", "example", "test", "local"}
# A matrix product, a scaled image, a handle's owner or a Git remote.
_CODE_DOMAIN = re.compile(r"(?:self|np|torch|\dx)\.(?!(?:com|org|edu|gov)\b)|[A-Za-z]\.(?:data|dot|[a-z]?[A-Z])")
_RUN_ON = re.compile(r"[a-z\d-]{3,}\.com(?!p|m)")  # as in `a@mail.comor call`
_URL_LOGIN = re.compile(URL_USER + r'(?::[^\s/?#@",\u3000-\uffff]*)?\Z')
# `scores = weights@inputs.data`: names in an expression, with an ending that is a usual attribute.
_PRODUCT = re.compile(r"[A-Za-z_]\w*@\w+\.(?:data|dot|style|map|run|top|new|next|space|cat|to|mov|prod|show)(?![\w.])")
_EXPRESSION = re.compile(r"(?:[\w\])] [-+*/]?= |return |[-+*/] |\w\()[a-z_]*\Z")
_STAND_IN = re.compile(r"(?i)(?:user(?:name)?|name|someone|you|your_?(?:name|email))@example\.(?:com|org|net)(?!\.?\w)")

_IPV4 = re.compile(r"(?<![A-Za-z\d_])(?<![A-Za-z\d]\.)(?:\d{1,3}\.){3}\d{1,3}(?![A-Za-z\d_]|\.\d|-[a-z]{2})", re.ASCII)
_IPV6 = re.compile(r"(?<!\w)(?<![\d:]:)[23][\da-fA-F]{3}(?::{1,2}[\da-fA-F]{1,4}){1,7}(?![\w]|:[\da-fA-F])", re.ASCII)
_NOT_AN_ADDRESS = re.compile(
    r"(?:(?:versions?|release|build|firmware|driver|kernel|update|sections?|chapter|clause|paragraph|table|figure"
    r"|(?<![a-z])(?:v|ver|rev|sec|ec|oid|rule)|版本号?|固件|§)(?: is| to| of|为|是)?[\W_]{0,5}"
    r"|[a-z]/|[a-z]-|[=~<>]=|[a-z] \(= )\Z"
)
_NETWORK = re.compile(
    r"(?<![a-z\[])(?:ip|ipv4|addr|address|hostname|nameserver|dns|resolver|gateway|ping|ssh|inet|traceroute|packet"
    r"|traffic|curl|nslookup)(?:e?[sd]|ing)?(?![a-z])|地址|网关|解析",
    re.IGNORECASE,
)
# Servers, clients and routers have versions too, so these must lead up to the address.
_LEADS_TO_ADDRESS = re.compile(
    r"(?:(?<![a-z])(?:(?:server|client|router|firewall|proxy|host)s?(?:(?: [a-z]+){0,2} (?:at|on) |\W?[:=]\W{0,2}| is )"
    r"|(?:host|proxy|route) |(?:connect|resolv|rout|log|block|request)[a-z]*(?: [a-z]+){0,2} (?:to|from|via) )"
    r"|\[ip\](?:[,;/\s-]|and |or |to ){1,3}|(?:服务器|伺服器|主机|连接|登录|访问)[到至是为:\s]{0,2})\Z"
)
_SENTENCE_END = re.compile(r"[\n。]|[a-z][.?!] ")
# Public DNS services, which are nobody's own address.
_RESOLVERS = {
    *("8.8.8.8", "8.8.4.4", "1.1.1.1", "1.0.0.1", "9.9.9.9", "149.112.112.112", "208.67.222.222", "208.67.220.220"),
    *("4.2.2.1", "4.2.2.2", "114.114.114.114", "114.114.115.115", "223.5.5.5", "223.6.6.6", "119.29.29.29"),
    *("180.76.76.76", "2001:4860:4860::8888", "2001:4860:4860::8844", "2606:4700:4700::1111", "2606:4700:4700::1001"),
}
_VERSION_NEWS = re.compile(
    r" ?(?:更新|发布|[正官绿]..?版|版)| (?:(?:was |is )?released|changelog|release notes|beta)\b", re.I
)
_PRODUCT_NAME = re.compile(r"[a-z] [A-Z][A-Za-z]*[a-z] \Z")
_PORT = re.compile(r":\d{2,5}(?!\d)")


def find_email(spot: Spot) -> Iterator[Find]:
    text, start, end = spot
    if text[start - 1 : end + 1] in ("(@)", "[@]", "{@}"):
        start, end = start - 1, end + 1
    spelt_out = end - start > 1
    last = start - (spelt_out and text[start - 1 : start] == " ")
    local, domain = _LOCAL_BACKWARDS.match(text[:last][::-1]), _DOMAIN.match(text, end)
    if not local or not domain or (text[end] == " " and not spelt_out):
        return
    if local[0] == "tig" or _CODE_DOMAIN.match(text, end) or follows(_URL_LOGIN, text, start):
        return
    first = last - len(local[0])
    if _STAND_IN.match(text, first) or (_PRODUCT.match(text, first) and follows(_EXPRESSION, text, first)):
        return
    # The longest domain that exists, since the next sentence often follows with no space.
    for label in reversed(list(_LAST_LABEL.finditer(text, end, domain.end()))):
        ending = label[1].lower()
        opens_sentence = label[1].istitle() and "." in text[end : label.start()] and ending not in _OPENS_NO_SENTENCE
        if not opens_sentence and not text.startswith("()", label.end()) and _is_top_level(ending):
            yield Find(first, label.end(), "email")
            return
    if run_on := _RUN_ON.match(text, end):
        yield Find(first, run_on.end(), "email")


@cache
def _top_level_domains() -> frozenset[str]:
    from tldextract import TLDExtract  # slow to load, and seldom needed

    return frozenset(suffix.rpartition(".")[2] for suffix in TLDExtract(cache_dir=None, suffix_list_urls=()).tlds)


def _is_top_level(label: str) -> bool:
    return label in _USUAL_ENDINGS or label in _top_level_domains()


def find_ipv4(spot: Spot) -> Iterator[Find]:
    text, start, end = spot
    for match in _IPV4.finditer(text, start, end + 3):
        if not _is_public(match[0]) or follows(_NOT_AN_ADDRESS, text, match.start(), 24):
            continue
        # Versions and section numbers are made of small numbers and zeros; few addresses are.
        parts = [int(part) for part in match[0].split(".")]
        doubtful = sum(part > 31 for part in parts) < (2 if parts[0] < 20 else 1) or 0 in (parts[1], parts[3])
        doubtful |= parts[2] == 0 and max(parts[:2]) <= 31
        doubtful |= max(parts[:2]) <= 31 and _is_named_as_version(text, *match.span())
        if not doubtful or _is_networked(text, *match.span()):
            yield Find(*match.span(), "ip")


def _is_named_as_version(text: str, start: int, end: int) -> bool:
    return bool(_VERSION_NEWS.match(text, end) or _PRODUCT_NAME.search(text, max(start - 30, 0), start))


def _is_networked(text: str, start: int, end: int) -> bool:
    """Whether the context shows that an ambiguous number is an IP address."""
    if text.endswith(("//", "@"), 0, start) or _PORT.match(text, end) or follows(_LEADS_TO_ADDRESS, text, start):
        return True
    before = _SENTENCE_END.split(text[max(start - 60, 0) : start])[-1]
    after = _SENTENCE_END.split(text[end : end + 40])[0]
    # As in `3.2.1.4 Server errors`.
    is_heading = not before.strip("#*-|[ \t") and not re.match(r" [a-z]| ?[是为的]", after)
    return not is_heading and bool(_NETWORK.search(f"{before} {after}"))


def find_ipv6(spot: Spot) -> Iterator[Find]:
    match = _IPV6.match(spot.text, spot.start - 4)
    # A slice such as `[2000::10]` has the form of an address, but not three groups.
    if match and match[0].replace("::", ":").count(":") >= 2 and _is_public(match[0]):
        yield Find(*match.span(), "ip")


def _is_public(text: str) -> bool:
    try:
        address = ip_address(text)
    except ValueError:
        return False
    return address.is_global and not address.is_multicast and text not in _RESOLVERS
