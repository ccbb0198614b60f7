"""The labels by which a set's coverage is counted and its quotas are set, where a record does not state its own."""

import polars as pl

TASKS = {
    "brainstorming": "give ideas, examples, advice, a list or a plan",
    "classification": "classify, rate or rank what is given",
    "code": "write, fix or explain a program, a query or a software system",
    "extraction": "pick out parts of a given text",
    "maths": "calculate, solve or prove",
    "question": "answer, explain, describe or compare",
    "reasoning": "solve a puzzle, or infer from given statements",
    "rewriting": "edit, correct or rephrase a given text",
    "roleplay": "speak as a character",
    "summary": "shorten a text",
    "translation": "translate",
    "writing": "compose new text, such as a story, poem, email or slogan",
    "other": "there is no clear request",
}
DIFFICULTIES = {
    "easy": "everyday knowledge and a step or two",
    "medium": "school or college knowledge, several steps, or a longer composition",
    "hard": "expert knowledge, long reasoning or many constraints",
}
UNKNOWN = "unknown"  # the task and difficulty of a prompt in a language that no model covers

# English words match whole, or as a stem with `\w*`. The domain with the most matches counts.
_DOMAINS = {
    "computing": (
        r"computers?|software|program\w*|code|python|java\w*|database|algorithms?|internet|machine learning|ai|app",
        "计算机|软件|程序|代码|算法|数据库|互联网|人工智能|机器学习",
    ),
    "mathematics": (
        r"math\w*|equations?|integers?|triangle|probability|prime|fraction|sum",
        "数学|方程|整数|三角形|概率|质数",
    ),
    "science": (
        r"physics|chemi\w+|biolog\w+|scien\w+|energy|planets?|species|cells?|atoms?|climate|quantum|animals?",
        "物理|化学|生物|科学|能源|行星|物种|细胞|原子|气候|动物",
    ),
    "health": (
        r"health\w*|medic\w+|diseases?|doctor|symptoms?|diet|exercise|patients?|sleep",
        "健康|医|疾病|症状|锻炼|睡眠",
    ),
    "business": (
        r"business\w*|compan(y|ies)|market\w*|customers?|financ\w+|econom\w+|invest\w*|sales|products?|loan|job",
        "商业|公司|企业|市场|客户|金融|经济|投资|销售|产品|营销",
    ),
    "society": (
        r"histor\w+|war|government|politic\w+|laws?|legal|society|cultur\w+|philosoph\w+|education|president",
        "历史|战争|政府|政治|法律|社会|文化|哲学|教育",
    ),
    "arts": (
        r"poems?|stor(y|ies)|novel|music|songs?|films?|movies?|paint\w+|art|haiku",
        "诗|故事|小说|音乐|歌|电影|绘画|艺术",
    ),
    "language": (
        r"sentences?|grammar|words?|synonyms?|verbs?|nouns?|translate|phrase",
        "句子|语法|单词|词语|同义词|翻译|成语",
    ),
    "daily life": (
        r"recipes?|cook\w*|food|travel\w*|trip|family|friends?|home|sports?|shopping|restaurant|weather",
        "食谱|做菜|食物|旅[行游]|家庭|朋友|运动|购物|餐厅|天气",
    ),
}
_DOMAIN_OF_TASK = {"maths": "mathematics", "code": "computing"}  # a word problem about pies is not about food
_READ = 2000  # characters


def guess_domains(prompts: pl.Series, tasks: pl.Series) -> pl.Series:
    text = prompts.str.head(_READ).str.to_lowercase()
    patterns = {name: rf"(?-u:\b)(?:{english})(?-u:\b)|{chinese}" for name, (english, chinese) in _DOMAINS.items()}
    counts = pl.DataFrame({name: text.str.count_matches(pattern) for name, pattern in patterns.items()})
    most = pl.max_horizontal(list(_DOMAINS))
    domain = pl.coalesce(pl.when((most > 0) & (pl.col(name) == most)).then(pl.lit(name)) for name in _DOMAINS)
    known = tasks.replace_strict(_DOMAIN_OF_TASK, default=None, return_dtype=pl.String)
    return counts.select(domain=pl.coalesce(known, domain, pl.lit("general"))).to_series()


def length_class(tokens: pl.Expr) -> pl.Expr:
    return (
        pl.when(tokens < 128).then(pl.lit("short")).when(tokens < 512).then(pl.lit("medium")).otherwise(pl.lit("long"))
    )
