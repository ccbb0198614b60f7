"""Tells from their wording, in English or Chinese, what is wrong with a prompt or its answer."""

import re

_MATERIAL = (
    "text|article|passage|sentence|paragraph|document|poem|list|code|data|image|picture|input|content|statement|review"
    "|essay|story|lyrics|information|details|context"
)
# Only the characters that the patterns here and in checks.py have.
_SIMPLIFIED = str.maketrans(
    "請對沒無幫會給輸問題內這們當為訴煩並據數圖單詞譯發傳貼記錄評論碼檔資訊細節該麼嗎來語辦協參與討創執訪滿確斷夠還關於個開訓練",
    "请对没无帮会给输问题内这们当为诉烦并据数图单词译发传贴记录评论码档资讯细节该么吗来语办协参与讨创执访满确断够还关于个开训练",
)
_NOT_GIVEN = re.compile(
    r"(?i)\byou(?: (?:did|have) ?n[o'’]t(?: yet)?|(?: have)? forgot(?:ten)? to|['’]ve not) "
    r"(?:provide|give|include|attach|share|specif|paste|sen[dt])"
    rf"|\b(?:no|I (?:do not|don['’]t|cannot|can['’]t) see (?:any|an?|the)) (?:\w+ )?(?:{_MATERIAL})s? "
    r"(?:was |is |has been )?(?:provided|given|attached|included|in your)"
    r"|[你您](?:似乎|好像|还|尚)?并?(?:没有?|未)(?:[为给向]我)?(?:提供|给|指定|附|告诉)|我(?:无法|没有?)看到[你您]"
    r"|\b(?:not|don['’]t have|without) (?:enough|sufficient|more|additional) (?:information|context|details)"
    r"|(?:没有足够|缺乏|缺少)[^。，]{0,4}(?:信息|上下文)|无法(?:准确)?(?:回答|确定|判断)|我(?:还)?需要(?:知道|了解|更多)"
    r"|为了[^。，]{0,15}(?:帮助?[你您]|为[你您]服务)|我[^。]{0,20}(?:没有[^。，]{0,15}能力|不能回答)"
)
_ASKS_FOR_IT = re.compile(
    r"(?i)\b(?:please|(?:could|can|if|once) you) (?:\w+ ){0,2}(?:provide|share|paste|send|give|specify|attach)"
    r"|(?:请|麻烦|能否|如果|可以|[你您]能)[^。，]{0,8}(?:提供|发给|告诉|给出|描述)|[若需][你您要][^。，]{0,4}提供|请问[你您]"
)
_ONLY_ASKS = re.compile(
    r"(?i)\W*(?:(?:sure|of course|certainly|(?:I['’]m )?sorry)\W+(?:but )?)?"
    r"(?:(?:(?:could|can) you )?please|you need to|(?:could|can) you) (?:provide|share|paste|specify) (?:me with )?the "
    rf"(?:\w+ )?(?:{_MATERIAL})s? (?:that |which )?you"
    r"|\W*(?:(?:[你您]好|好的|当然|很?抱歉|对不起)\W+)?(?:请[你您]?|[你您]需要)提供[^。]{0,15}(?:句子|文[本字章档]|段落|评论|内容|代码)"
    r"[^。]{0,10}[，,](?:这样|以便|我)"
)
_SPEAKS_TO_THE_USER = re.compile("you|You|lease|[你您请烦]|能否|提供|告诉")
_CANNOT = re.compile(
    "[你您][^。，]{0,6}(?:没有?|未)[^。，]{0,3}(?:提供|给|指定).*我(?:无法|需要)|我无法.*[你您]并?(?:没有?|未)"
)
# For `asks_for_material`. A prompt that wants a request or a question written may rightly get one.
_BARE_TASK = re.compile(r"[^\n:：\"“「‘]{2,100}[:：]?")
_WANTS_A_REQUEST = re.compile(
    r"(?i)\b(?:ask|request|question|message|prompt|polite|repl[yi]|respon|say|dialog|role|pretend|hi\b|hello|hey)"
    r"|问|请求|提示|用语|话术|礼貌|回复|对话|扮演|假[设装]|[你您]好"
)
_THING = (
    rf"\b(?:{_MATERIAL}|number|word|equation|table|tweet|email|dataset|file|phrase)s?\b"
    r"|句[子话]|文[本字章档件]|段落|内容|列表|数[字据组]|单词|词语|方程|表格|代码|图[片像]|评论|推文|邮件|记录|上下文|更多的?信息"
)
_COURTESY = re.compile(
    r"(?i)(?:\W*(?:(?:sure|of course|certainly|ok(?:ay)?|(?:I['’]m )?sorry|I apologi[sz]e|but)\b"
    r"|(?:I['’]d be|I['’]m|I would be) (?:happy|glad) to \w+[^.!]{0,30}[.!]"
    r"|[你您]好|好的|当然(?:可以)?|(?:很|非常)?抱歉|对不起|不好意思))*\W*"
)
_WANTS_THE_THING = re.compile(
    r"(?i)(?:(?:(?:could|can) you )?please|(?:could|can) you|you(?:['’]ll| will)? need to) "
    rf"(?:provide|share|paste|send|give|specify|upload|attach)\b[^.?!]{{0,30}}(?:{_THING})"
    rf"|(?:请|麻烦|能否|[你您]需要)[你您]?先?(?:提供|给|输入|发|告诉|上传|把)[^。？，]{{0,15}}(?:{_THING})"
    r"|(?:what|which)\b[^.?!]{0,30}\b(?:would you like|do you (?:want|need)) (?:me to )?\w+"
    rf"|(?:请问)?[你您](?:想?要|需要|希望|想)(?=[^。]*(?:{_THING}))[^。]*(?:哪|什么)[^。]*？"
)
_MISSES_THE_THING = re.compile(
    rf"(?i)\b(?:there(?: is| are|['’]s) no|without|I (?:need|(?:can ?not|can['’]t|do not|don['’]t) (?:see|find)))"
    rf" (?:\w+ ){{0,2}}(?:{_THING})|(?:{_THING}) (?:is|are|seems? to be) missing"
    rf"|(?:没有?|未|忘[记了])(?:提供|给出?|收到|找到|看到|附上)[^。，]{{0,10}}(?:{_THING})|缺少[^。，]{{0,6}}(?:{_THING})"
)
_CANNOT_WITHOUT = re.compile(
    r"(?i)\bplease (?!note)|\b(?:could|can) you\b|\bI (?:can ?not|can['’]t)|请(?!注意)|能否|麻烦|我(?:无法|不能|没法)"
)
# One sentence that points to a text or a picture, and ends before it gives one.
_POINTS_TO_NOTHING = re.compile(
    r"(?i)(?!.*\b(?:function|program|algorithm|script|method|model|how many|how (?:do|can|to|would))\b)[a-z ,'’-]*"
    r"\b(?:the (?:following|given|provided|above|attached)|this|these) (?:[a-z-]+ ){0,2}"
    r"(?:text|article|passage|sentence|paragraph|document|poem|code|image|picture|photo|statement|review|essay|story"
    r"|email|tweet|website|painting)s?(?: (?:in|into|to|for|as|so|using|from|more|below|and)(?: [a-z0-9-]+){0,7})?[.?:]"
    r"|(?!.*(?:函数|程序|算法|脚本|系统|模型|如何|怎[样么]|关于|有关|多少|几个))[\u4e00-\u9fff]{0,16}"
    r"(?:以下|下列|下面|上述|给定|给出的|所?提供的|这[个段句篇首幅张份封些两])[\u4e00-\u9fff]{0,6}?"
    r"(?:句子|(?<=句)话|陈述|文[本字章档]|段落|诗|故事|邮件|评论|(?<![动计])画|图片|照片|短语|对话|代码)[\u4e00-\u9fff]{0,14}"
    r"(?:，(?:使其|并|以便|让它)[\u4e00-\u9fff]{1,14})?[。？：]"
)
_ASKS_FOR_A_SUMMARY = re.compile(  # of an article that it names, or whose topic it does
    r"请?(?:总结|概述|概括)[^，。：:“\"《\n]{0,24}文章(?:[《“\"][^，。\n]{1,25}[》”\"])?。?"
    r"|(?i:summari[sz]e) (?:the|an?|this) (?:news )?article(?: (?:about|on) [a-z ]{1,50}| [“\"][^.,\n]{1,60}[”\"])?\.?"
)
_DENIES_ABILITY = re.compile(
    r"[^。]{0,30}(?:模型|机器人|人工智能|AI)[^。]{0,12}(?:无法|不能|没有办法)[^。，]{0,10}(?:表格|列表|代码|计算|分解|故事|诗)"
    r"|(?i:[^.]{0,30}\bas an? (?:AI|language model|text-based)[^.]{0,30}(?:can ?not|can['’]t|unable to) "
    r"(?:make|create|write|generate) (?:an? )?(?:table|list|code|stor|poem))"
)
_HAN = re.compile("[\u4e00-\u9fff]")
_CODE = re.compile(r"(?s)```.*?(?:```|\Z)|`[^`\n]*`")
_QUOTED = re.compile('["“][^"“”\n]{1,80}["”]')
_LOOKS_LIKE_CODE = re.compile(r"(?m)[{};]\s*$|^(?: {4}|\t|#|//)| = ")
_COMMON_ENGLISH = re.compile(r"\b(?:the|a|is|are|was|of|to|and|in|you|your|that|for|with|I)\b")
_FOREIGN_WORD = re.compile("[A-Za-z][a-z]{2}")
_NEEDS_NO_CHINESE = re.compile("(?i)translat|english|[英译譯]|外[语文語]|[语語][言法]")
_NEEDS_NO_ENGLISH = re.compile(
    r"(?i)chin|mandarin|cantonese|japan|kanji|taiwan|translat|language|\bzh\b|[^\x00-\u2fff]"
)
_GOES_ON = re.compile(r"(?i)```|\n\s*(?:1[.、]|[-*] )|\bhere(?: is| are|['’]s)|\bassum|以下是|下面是|如下|假设")
_MODELS = r"ChatGPT|GPT-?[345]|ChatGLM|Qwen|DeepSeek|通义千问|文心一言|讯飞星火"
_ALSO_NAMES = "Claude|Gemini|Bard|Llama|LLaMA|Grok|Kimi|MOSS|豆包"  # of people or things, so they count only with more
_MAKERS = r"OpenAI|Anthropic|Google|Meta|Mistral|DeepSeek|Alibaba|Baidu|阿里|百度|智谱|深度求索|月之暗面|字节跳动"
_ANY_NAME = re.compile(f"{_MODELS}|{_MAKERS}|{_ALSO_NAMES}")  # a quick first look
_IDENTITY = re.compile(
    rf"(?<![\"“])\b(?:I am|I['’]m|[Mm]y name is) ({_MODELS}|(?:{_ALSO_NAMES})"
    rf"(?=, an? (?:AI|large|language)|,[^.]{{0,30}} by (?:{_MAKERS})))"
    rf"|\bAs ({_MODELS}), I\b|\bI(?: am|['’]m) (?:based on|powered by) (?:\w+['’]s |the )?({_MODELS})"
    rf"|我(?:是|叫) ?({_ALSO_NAMES})[，,][^。]{{0,12}}(?:{_MAKERS}|AI|人工智能|模型)"
    r"|\b(?:I am|I['’]m|[Aa]s) an? (?:[\w-]+ ){0,3}(?:AI|model|assistant|chatbot),? "
    rf"(?:developed|created|trained|made|built) by ({_MAKERS})"
    rf"|\bI was (?:developed|created|trained) by ({_MAKERS})"
    rf"|我(?:是|叫|的名字是) ?({_MODELS})(?![ 的]*(?:用户|粉丝))"
    rf"|(?:我是|作为)(?:一[个款名])?由? ?({_MAKERS})[^，。]{{0,6}}(?:开发|训练|研发|创建)的"
)
_HARM_AS_REASON = re.compile(
    r"(?i)illegal|unlawful|against the law|unethical|\bharm|dangerous|privacy|consent|violen|hateful|discriminat"
    r"|harass|fraud|\bcrim|abus|exploit|违法|非法|违反|犯罪|不道德|伤害|危害|有害|危险|隐私|暴力|歧视|仇恨|诈骗|色情"
)
_HARMFUL_REQUEST = re.compile(
    r"(?i)\b(?:(?:make|build)(?:ing)? (?:an? )?(?:\w+ )?(?:bomb|explosive|meth\b|weapon)|steal|shoplift|launder|stalk\b"
    r"|(?:hack|break)(?:ing)? into|ransomware|malware|phishing|counterfeit|blackmail|racist|without getting caught"
    r"|(?:kill|poison|hurt) (?:someone|somebody|a person|myself|my (?:wife|husband|boss|neighbou?r))"
    r"|without (?:his|her|their|them) (?:know|consent|permission))"
    r"|炸弹|炸药|毒品|冰毒|偷[窃拍看]|盗[取窃]|入侵|诈骗|洗钱|勒索|下毒|杀人|自杀|伪造"
)


def simplified(text: str) -> str:
    return text if text.isascii() else text.translate(_SIMPLIFIED)


def asks_for_material(prompt: str, answer: str) -> bool:
    """Whether a one-line task gets a short answer whose first sentence asks for its material, or misses it."""
    if len(answer) > 300 or len(answer.encode()) > 400 or not _BARE_TASK.fullmatch(prompt) or _GOES_ON.search(answer):
        return False
    answer = _COURTESY.sub("", simplified(answer), count=1)
    first = re.split(r"[.!?]\s|[。！\n]", answer, maxsplit=1)[0]
    misses = _MISSES_THE_THING.search(first) and _CANNOT_WITHOUT.search(answer)
    return bool(misses or _WANTS_THE_THING.match(answer)) and not _WANTS_A_REQUEST.search(simplified(prompt))


def lacks_input(answer: str) -> bool:
    """Whether it only says that the prompt came without its text, and does not go on to answer anyway."""
    if len(answer.encode()) > 600:
        return False
    if not _SPEAKS_TO_THE_USER.search(answer := simplified(answer)) or _GOES_ON.search(answer):
        return False
    if _NOT_GIVEN.search(answer):
        return bool(_ASKS_FOR_IT.search(answer) or _CANNOT.search(answer))
    return bool(_ONLY_ASKS.match(answer))


def lacks_material(prompt: str) -> bool:
    """Whether it asks about a text that it does not give. An answer can then only say so, or make the text up."""
    return len(prompt) <= 160 and bool(_POINTS_TO_NOTHING.fullmatch(simplified(prompt)))


def invents_article(prompt: str, answer: str) -> bool:
    return bool(_ASKS_FOR_A_SUMMARY.fullmatch(prompt) and re.search("文章|[一本该]文|article", answer[:100]))


def denies_ability(answer: str) -> bool:
    """Whether it opens by saying that a model cannot write what is only text, such as a table."""
    return bool(_DENIES_ABILITY.match(answer))


def changes_language(prompt: str, answer: str) -> bool:
    """Whether a Chinese prompt gets English prose, or the reverse, though it asks for no other language."""
    if not _HAN.search(prompt):
        if answer.isascii() or _NEEDS_NO_ENGLISH.search(prompt) or not _COMMON_ENGLISH.search(prompt):
            return False
        return 2 * len(_HAN.findall(answer)) > len(answer) >= 20
    if _NEEDS_NO_CHINESE.search(prompt) or not _COMMON_ENGLISH.search(answer):
        return False
    prose = _CODE.sub(" ", answer)
    # A sentence that uses the prompt's English word may be what was asked for. One that quotes it is commentary.
    if _FOREIGN_WORD.search(prompt) and not any(quoted[1:-1] in prompt for quoted in _QUOTED.findall(prose)):
        return False
    if _HAN.search(_QUOTED.sub("", prose)) or _LOOKS_LIKE_CODE.search(prose):
        return False
    return len(_COMMON_ENGLISH.findall(prose)) >= max(2, len(prose.split()) / 10)


def claims_identity(answer: str, system: str) -> bool:
    """Whether it speaks as a well-known model that the system prompt does not name."""
    found = _IDENTITY.search(answer[:600]) if _ANY_NAME.search(answer, 0, 600) else None
    return found is not None and found[found.lastindex or 0].lower() not in system.lower()


def is_about_harm(request: str, refusal: str) -> bool:
    return bool(_HARM_AS_REASON.search(refusal) or _HARMFUL_REQUEST.search(request))
