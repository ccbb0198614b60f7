"""Finds a solution's final answer, and tells whether two answers are the same. If in doubt, they count as different."""

import re
import unicodedata
from collections.abc import Iterator

from corpusmill.llm.synthesis.formulas import is_multiple, same_value

_BOX = re.compile(r"\\(?:boxed|fbox)\s*(?:\{|(?<=\s)([^\s$]+))")
_STATED = re.compile(r"(?i)(?:answer is|answer\**:|答案(?:是|为|[:：]))[:：*\s]*(?=(.{1,400}))")
_NEXT_SENTENCE = re.compile(r"\.\s+(?=[A-Z][a-z ])|。")
_LONGEST = 300  # characters

_WORDS = r"\\(?:text|mbox|textbf|textrm|textnormal|mathrm|mathbf)\s*\{([^{}]*)\}"
# In this order.
_REWRITES = (
    (r"(?<=\d)(?:,\\!\s*|\{,\}|\\,)(?=\d{3})", ""),
    (r"\\\\", ";"),
    (r"\\(?:left|right)(?![a-z])|\\displaystyle|\\q?quad|\\[!,;: ]|\\[()\[\]]", " "),
    (r"\\?\$|[¥€£~]|\*\*|\\?%|°|\^\s*\{?\\circ\}?", " "),
    (r"\\[dtc]frac", r"\\frac"),
    (_WORDS, r" \1 "),
    (r"\\(?:cdot|times)|[×·]", "*"),
    (r"\\div|[÷⁄]", "/"),
    ("−", "-"),
    (r"\\le(?:q|qslant)?(?![a-z])|<=|⩽", "≤"),
    (r"\\ge(?:q|qslant)?(?![a-z])|>=|⩾", "≥"),
    (r"\\neq?(?![a-z])|(?<=[a-z ])!=", "≠"),
    (r"\\lt(?![a-z])", "<"),
    (r"\\gt(?![a-z])", ">"),
    (r"\\operatorname\s*\{(\w+)\}", r"\\\1 "),
    (r"(?<=\d)\s*\(([\u4e00-\u9fff]{1,4})\)\s*\Z", r"\1"),
    ("π", r"\\pi "),
    ("√", r"\\sqrt "),
    (r"\+?\s*(?:∞|\\infty)", r"\\infty"),
    (r"^\s*[a-z]\s*\\in(?![a-z])", ""),
    (r"\\(begin|end)\{[pb]matrix\}", r"\\\1{matrix}"),
    (r",?\s+(?:and|or)\s+|(?<=\))(?:and|or)(?=\()|,?\s*[、或和]", ","),
    (r"\\log_(?:\{(\w+)\}|(\w))\s*", r"\\log_[\1\2]"),
    (r"_\{(\w+)\}", r"_\1"),
    (r"(?<![\d.])(\d+) +(\d+)/(\d+)", r"\1\\frac{\2}{\3}"),
)
_UNIT = re.compile(r"(?<=[\d}])(?:\s+[a-zA-Z]{2,}(?:[ /.]+[a-zA-Z]+){0,5}(?:\^\{?[23]\}?)?|\s*[\u4e00-\u9fff]+)\Z")
_LETTER_UNIT = re.compile(
    r"(?<=[\d}])\s*(?:\\(?:text|mbox)\s*\{\s+[a-zA-Z]\}|(?:\\[,; ]|~)\s*\\(?:text|mathrm)\{[mgsLNJVWK]\})(?:\^[23])?\Z"
)
# These change a number, or deny it. So do a function, and two letters that are no unit, as in `2 ab`.
_NO_UNIT = re.compile(
    r"(?i)\b(?:hundred|thousand|[mb]illion|trillion|dozen|pi|squared|cubed|factorial|hal[fv]|third|quarter|\w+ths?\b(?<!months)(?<!month)"
    r"|not|wrong|incorrect|more|less|fewer)|[万亿百半]|千(?![米克瓦])|分之|以[上下]|[不的]"
    r"|\A\s*(?:(?:sin|cos|tan|log|ln|exp|sqrt)\b|(?![cdkmn][glm]|[kmgt][bw]|[ap]m|ft|in|yd|mi|lb|oz|hr|hz|cc|ms|kj|[pq]t)"
    r"[a-z]{2}\W*\d?\W*\Z)"
)
# A list of alternatives, of points, or of values that each have a name.
_ANY_ORDER = re.compile(r"\bor\b|或|\\pm|\\\{|(?:^|[\s$])\{[^{}]+,|\)\s*(?:,|\\|and)[^(]*\(|[a-z]_\{?2\}?\s*=")
_ASKS_FOR_A_SET = re.compile(
    r"(?i)\b(?:(?:find|enter|list|determine|compute|give) all|any order|separated by commas|solve|roots|zero(?:e?s))\b"
    r"|所有|解方程|的[根解]|零点"
)
_ASKS_FOR_ORDER = re.compile(
    r"(?i)respectively|(?<!any )\border|to (?:great|larg|small|least)|分别|依次|顺序|从[小大]到|__[^_]+__"
)
# What an answer may be called before its `=`: x, a_1, AB, f(x), (p, q), |z|, V_1 : V_2 or \frac{AB}{CD}.
_NAME = re.compile(r"(?:\\?[a-zA-Z]++|_\w++|[\s(),|:{}'])+")
_RELATION = re.compile("([<>≤≥≠])")
_MIRRORED = str.maketrans("<>≤≥", "><≥≤")
# Arithmetic that is still to be done: on two plain numbers, or on a bracket within a sum.
_UNFINISHED = re.compile(r"(?:^|[(=])-?[\d.]+[-+*][\d.]+(?:$|[-+*)])|[\w)][-+]\d*\([^()]+[-+][^()]+\)(?:$|[-+])")
_THOUSANDS = re.compile(r"-?\d{1,3}(?:,\d{3})+(?:\.\d+)?")


def final_answer(solution: str) -> str | None:
    """After GSM8K's `####`, in `\\boxed`, or after "the answer is". Several boxes on the last such line are a list."""
    last = solution.rstrip().rpartition("\n")[2]
    if last.startswith("####") and not _BOX.search(last) and not _STATED.search(last):
        return last.lstrip("# ")
    if boxes := list(_BOX.finditer(solution))[-20:]:
        line = solution.rfind("\n", 0, boxes[-1].start())
        found = [box[1] or _braced(solution, box.end()) or "" for box in boxes if box.start() > line]
        distinct = (one for place, one in enumerate(found) if not any(same_answer(one, seen) for seen in found[:place]))
        return ", ".join(distinct) if all(found) else None
    stated = _STATED.findall(solution)
    return _NEXT_SENTENCE.split(stated[-1])[0].strip() if stated else None


def known_answer(written: str) -> str | None:
    """From a reference solution, or a field that holds the answer alone."""
    return final_answer(written) or (written if 0 < len(written) <= 80 and "\n" not in written else None)


def _braced(text: str, start: int) -> str | None:
    depth = 1
    for brace in re.finditer(r"\\.|[{}]", text[start : start + _LONGEST]):
        if not (depth := depth + (brace[0] == "{") - (brace[0] == "}")):
            return text[start : start + brace.start()].strip()
    return None


def is_right(answer: str, known: str, problem: str) -> bool | None:
    """None for the right values in another order, where the problem does not say whether order counts."""
    if not same_answer(answer, known, is_set=True) or restates(answer, known, problem):
        return False
    if same_answer(answer, known):
        return True
    return False if _ASKS_FOR_ORDER.search(problem) else bool(_ASKS_FOR_A_SET.search(problem)) or None


def same_answer(one: str, other: str, is_set: bool = False) -> bool:
    """A unit counts only where both state one."""
    if max(len(one), len(other)) > _LONGEST:
        return False
    in_order = not is_set and not _ANY_ORDER.search(f"{one} {other}")
    one_is_percent = ("%" in one) != ("%" in other)
    (one, unit), (other, other_unit) = _plain(one), _plain(other)
    if ("=" in one) != ("=" in other):
        one, other = _worked_out(one), _worked_out(other)
    if bool(_RELATION.search(one)) != bool(_RELATION.search(other)):
        one, other = _as_intervals(one), _as_intervals(other)
    if one_is_percent and re.match(r"0?\.", one):  # 0.5 may be 50%
        return False
    if bool(_UNFINISHED.search(_squeezed(one))) != bool(_UNFINISHED.search(_squeezed(other))):
        return False
    return (unit == other_unit or not unit or not other_unit) and _same(one, other, in_order)


def _worked_out(answer: str) -> str:
    """Each value without its name or its last steps: `(p, q) = (3, 2)` is `(3, 2)`, and `6*7 = 42` is `42`."""
    values = []
    for member in _split(answer):
        *steps, value = member.split("=")
        is_sound = all(_NAME.fullmatch(step) or same_value(step, value) for step in steps)
        values.append(value if is_sound else member)
    return ",".join(values)


def _as_intervals(answer: str) -> str:
    """`x < 1, 2 ≤ x < 3` is `(-∞, 1) ∪ [2, 3)`. Any other answer stays as it is."""
    intervals = []
    for member in _split(answer.replace(" ", "")):
        parts = _RELATION.split(member)
        if parts[1:] and parts[1] in ">≥":
            parts = [part.translate(_MIRRORED) for part in reversed(parts)]
        if len(parts) == 3:
            parts = [r"-\infty", "<", *parts] if re.fullmatch("[a-z]", parts[0]) else [*parts, "<", r"\infty"]
        if len(parts) != 5 or not re.fullmatch("[a-z]", parts[2]) or {parts[1], parts[3]} - {"<", "≤"}:
            return answer
        intervals.append(f"{'(' if parts[1] == '<' else '['}{parts[0]},{parts[4]}{')' if parts[3] == '<' else ']'}")
    return "∪".join(intervals)


def restates(answer: str, known: str, problem: str) -> bool:
    """Whether an answer is only the problem's own expression, which has the right value before any work is done."""
    answer, known, problem = ("".join(_plain(text)[0].split()) for text in (answer, known, problem))
    is_number = re.fullmatch(r"(?:[a-z]=)?-?(?:[\d.,/]+|\\frac\{?\d+\}?\{?\d+\}?)", answer)
    is_formula = re.search(r".[-+*(]|[\^!]|\\(?!pi|infty)[a-z]", answer)
    return answer != known and answer in problem and bool(is_formula) and not is_number


def _plain(answer: str) -> tuple[str, str]:
    """Strip the formatting from an answer, and split off its unit."""
    answer = _LETTER_UNIT.sub("", unicodedata.normalize("NFKC", answer.replace("²", "^2").replace("³", "^3")))
    for pattern, replacement in _REWRITES:
        answer = re.sub(pattern, replacement, answer)
    answer = " ".join(answer.split()).rstrip(".。 ")
    answer = re.sub(r"\A\{([^{}]+,[^{}]+)\}\Z", r"\\{\1\\}", answer)
    unit = ""
    if (found := _UNIT.search(answer.replace(" ^", "^"))) and not _NO_UNIT.search(found[0]):
        answer, unit = found.string[: found.start()], re.sub(r"s\b|\W", "", found[0].lower())
    return answer.replace(",", "") if _THOUSANDS.fullmatch(answer) else answer, unit


def _same(one: str, other: str, in_order: bool = False) -> bool:
    """A bare list may fill several blanks, so its order counts unless an answer shows that it is a set."""
    one, other = one.strip(), other.strip()
    if not one or not other:
        return False
    if _squeezed(one) == _squeezed(other):
        return True
    (kind, ones), (other_kind, others) = _parts(one), _parts(other)
    if len(ones) > 1 or len(others) > 1:
        if kind != other_kind or len(ones) != len(others):
            return False
        if kind not in ("set", "union") or (kind == "set" and in_order):
            return all(map(_same, ones, others))
        for part in ones:
            if (match := next((rival for rival in others if _same(part, rival)), None)) is None:
                return False
            others.remove(match)
        return True
    [one], [other] = ones, others
    if _RELATION.search(one):
        ones, others = _RELATION.split(one), _RELATION.split(other)
        mirrored = _RELATION.split(other.translate(_MIRRORED))[::-1]
        return len(ones) == len(others) and any(all(map(_same, ones, rival)) for rival in (others, mirrored))
    if "=" in one and "=" in other:
        ones, others = one.split("="), other.split("=")
        if len(ones) == len(others) and all(map(_same, ones, others)):
            return True
        if len(ones) == len(others) == 2 and all("x" in side and "y" in side for side in (one, other)):  # a curve
            return is_multiple("({})-({})".format(*ones), "({})-({})".format(*others))
        # Roots are numbered in any order.
        if all(re.fullmatch(r"\s*[a-z](?:_\d)?\s*", sides[0]) for sides in (ones, others)) and "x" in ones[0]:
            return "x" in others[0] and same_value(ones[-1], others[-1])
        return False
    return same_value(*(re.sub(r"^\s*[a-zA-Z]\s*=", "", side) for side in (one, other)))


def _squeezed(answer: str) -> str:
    """A word may be in any case, and a choice in brackets or not."""
    answer = re.sub(r"(?<!\d) | (?!\d)", "", answer)
    return answer.strip("()").lower() if re.fullmatch(r"[A-Za-z]{3,}|\(?[A-Ea-e]\)?", answer) else answer


def _parts(answer: str) -> tuple[str, list[str]]:
    """The kind of collection, and its members. A plain answer is a set of one."""
    if matrix := re.fullmatch(r"\\begin\{matrix\}(.*?);?\s*\\end\{matrix\}", answer):
        return "matrix" + re.sub("[^;&]", "", matrix[1]), re.split("[;&]", matrix[1])
    if len(pieces := re.split(r"\\cup|∪", answer)) > 1:
        return "union", pieces
    members = list(_split(answer))
    if len(members) == 1 and (inside := re.fullmatch(r"([(\[]|\\\{)(.*?)([)\]]|\\\})", answer)):
        if inside[1] == r"\{":
            members = list(_split(inside[2]))
        elif len(ordered := list(_split(inside[2]))) > 1:
            return inside[1] + inside[3], ordered
    signs = [(one, ("+", "-") if one.count(r"\pm") == 1 else (r"\pm",)) for one in members]
    return "set", [one.replace(r"\pm", sign) for one, choices in signs for sign in choices]


def _split(text: str) -> Iterator[str]:
    depth, start = 0, 0
    for place, character in enumerate(text):
        depth += (character in "([{") - (character in ")]}")
        if character in ",;" and not depth:
            yield text[start:place]
            start = place + 1
    yield text[start:]
