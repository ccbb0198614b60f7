"""Removes what a chat model says to its user around the text that was asked for."""

import re

_YES = (
    r"(?:sure(?: thing)?|certainly|of course|absolutely|okay|ok|alright|got it|no problem|great question"
    r"|(?:I['’](?:d be|m) )?(?:happy|glad) to help)[!,.] *"
    r"|(?:好的|当然(?:可以)?|當然(?:可以)?|没问题|沒問題)[！，。!,]"
)
_OFFER = r"(?:here(?: is| are|['’]s)|below (?:is|are)|the following is)\b|(?:以下|下面|这|這)是"
_PROMISE = r"I(?:['’](?:d|ll|ve)| can| have| will) (?:be \w+ to|help|do that|\w+ the)\b|我(?:来|來|将|將|已|可以)"
_REWRITTEN = r"rewrit|rephras|paraphras|reworded|改写|改寫|重写|重寫"
_PREFACE = re.compile(
    rf"(?i)(?:(?:{_YES})(?:{_OFFER})[^\n:：.。]{{0,100}}(?:: |：(?!\*))"  # the text may start on the same line
    rf"|[*#]* *(?:(?:{_YES})(?:{_OFFER}|{_PROMISE})[^\n]{{0,200}}"
    rf"|(?:{_OFFER})(?: (?:an?|the|your|some) |一[篇个個份段组組])[^\n]{{0,200}}[:：]"
    rf"|(?:{_OFFER}|I(?:['’]ve| have) |我已)[^\n]{{0,80}}?(?:{_REWRITTEN}|the document|文档|文檔)"
    r"[^\n.。]{0,100}[.。:：]"
    r"|here(?: you go|(?: is|['’]s) your \w+(?: \w+)?| are (?:\w+ ){0,3}questions and answers[^\n.]{0,100})[:!.]"
    r"|(?:based on (?:the (?:provided )?(?:document|text)|your \w+)|(?:根[据據]|按照)[你您]的要求)[^\n.。]{0,100}[:：]"
    r"|(?:rewritten|rephrased) \w+:?|改[写寫](?:[后後]的?\w{0,4}|如下)[:：]?"
    rf"|{_YES})\** *\n)"
    r"\s*(?:(?:---+|\*\*\*+)\n\s*)?"
)
_SIGN_OFF = re.compile(
    r"(?i)[*_(（]*(?:I hope (?:this|that) (?:\w+ )?helps|Hope (?:this|that) helps|(?:Please )?let me know if"
    r"|(?:Would you like|Do you want) me to|Feel free to ask(?! (?:your|an?|the)\b)|If you(?:['’]d| would) like,? I can"
    r"|Is there anything else (?:I can|you(?:['’]d| would) like)|I hope this .{0,40}meets your|Word count[:：]"
    r"|This (?:version|rewrite) (?:keeps|retains|preserves|maintains)\b.{0,100}original"
    rf"|以上.{{0,10}}(?:{_REWRITTEN})|需要我.{{0,30}}[吗嗎]|字[数數][:：]"
    rf"|(?:Note\b|注\b|备注|说明\b).{{0,100}}(?:{_REWRITTEN}|original (?:document|text)|原文)"
    r"|希望(?:这|這|以上|对[你您]).{0,20}[帮幫]助|(?:如果?|若).{0,40}(?:告诉我|告訴我)(?!们|們)).{0,200}"
)
_RULE = re.compile(r"-{3,}|\*{3,}")
_FENCED = re.compile(r"(`{3,}|~{3,}|\"{3})(markdown|md|text|plaintext|)\n(.*)\n\1", re.DOTALL)


def unwrapped(reply: str) -> str:
    """Without a preface, a sign-off, or a code fence or the prompt's own tags around the whole text."""
    while preface := _PREFACE.match(reply):
        reply = reply[preface.end() :]
    first, *lines = reply.split("\n")
    while lines and (not (last := lines[-1].strip()) or _RULE.fullmatch(last) or _SIGN_OFF.fullmatch(last)):
        lines.pop()
    text = "\n".join([first, *lines]).strip().removeprefix("<document>").removesuffix("</document>").strip()
    fenced = _FENCED.fullmatch(text)
    # A bare fence at each end may belong to two blocks of code.
    return unwrapped(fenced[3].strip()) if fenced and (fenced[2] or fenced[1] not in fenced[3]) else text
