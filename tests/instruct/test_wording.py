"""Prompts without their material, and answers in the wrong language."""

import polars as pl
import pytest

from corpusmill.config.instruct import InstructionSet
from corpusmill.instruct.checks import failures, is_refusal
from corpusmill.instruct.wording import (
    asks_for_material,
    changes_language,
    claims_identity,
    invents_article,
    lacks_input,
    lacks_material,
)
from tests.instruct.sets import chat, imported, written


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("Summarise the following article.", True),
        ("Translate this sentence into French:", True),
        ("请判断这句话的语气。", True),
        ("修改以下邮件，使其更礼貌。", True),
        ("Translate this sentence into French: I am tired.", False),
        ("rewrite this sentence to be formal i am tired", False),
        ("Write a function that counts the words in the given text.", False),
        ("How many words are in this sentence?", False),
        ("把这句话改成被动句，猫吃了鱼。", False),
        ("下雨了。把这句话翻译成英语。", False),
        ("写一个函数统计给定文本的字数。", False),
    ],
)
def test_a_prompt_that_points_to_nothing(prompt, expected):
    assert lacks_material(prompt) is expected


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("我需要知道每本书的价格才能算出总数。请提供更多信息。", True),
        ("I can't rank them without more context. Could you provide some details?", True),
        ("无法确定，因为两个前提之间没有联系。", False),
        ("There is not enough information to tell who is taller.", False),
    ],
)
def test_an_answer_that_only_asks(answer, expected):
    assert lacks_input(answer) is expected


@pytest.mark.parametrize(
    ("prompt", "answer", "expected"),
    [
        ("推荐一本小说。", "You may like the stories of Lu Xun.", True),
        ("Name a book to read.", "我推荐你读一读鲁迅的短篇小说集，它们篇幅不长而且意味深远。", True),
        ("用英语推荐一本小说。", "You may like the stories of Lu Xun.", False),
        ("用 borrow 造句。", "I want to borrow a pen.", False),
        ("写出 box 的复数。", 'The plural of "box" is "boxes".', True),
        ("打印一到十。", "for a in range(1, 11):\n    print(a)", False),
        ("推荐一本小说。", "推荐 The Old Man and the Sea and a biography of the author。", False),
        ("Name a book to read, in Chinese.", "我推荐你读一读鲁迅的短篇小说集，它们篇幅不长而且意味深远。", False),
    ],
)
def test_an_answer_in_another_language(prompt, answer, expected):
    assert changes_language(prompt, answer) is expected


def test_a_bare_task_whose_answer_asks_for_its_material():
    asking = [
        ("Sort the list.", "Please provide the list."),
        ("Classify the tweet.", "There is no tweet here. Could you send it?"),
        ("Translate this.", "Sure! What would you like me to translate?"),
        ("求平均值。", "您好，请问您要计算哪些数字的平均值？"),
        ("總結會議。", "當然可以，請提供會議記錄。"),
        ("给单词排序。", "由于没有提供单词，我无法排序。"),
    ]
    others = [
        ("Reword: Give me the list.", "Please provide the list."),
        ("Write a request for a file.", "Could you send me the file?"),
        ("Find an even prime above 2.", "There is no such number. Please note that 2 divides it."),
        ("Name a fruit.", "A pear. Please give me a list if you want more."),
        ("帮我订机票。", "好的，请告诉我出发地和日期。"),
    ]
    assert [one for one in asking + others if asks_for_material(*one)] == asking


def test_a_name_that_people_have_too_is_a_model_only_with_more():
    assert claims_identity("I'm Claude, made by Anthropic.", "") and claims_identity("我是豆包，一个人工智能助手。", "")
    assert not claims_identity("I'm Claude, a painter from Lyon.", "")


def test_a_summary_of_an_article_that_is_only_named():
    assert invents_article("总结文章《潮汐的成因》。", "这篇文章介绍了月球的引力。")
    assert not invents_article("总结文章：“潮汐由月球的引力造成，每天涨落两次。”", "文章说明了潮汐的成因。")


def test_denying_what_a_model_can_do_is_a_refusal():
    assert is_refusal("抱歉，我作为语言模型无法制作表格。你可以用电子表格软件。")
    assert is_refusal("對不起，我無法幫助您。")
    assert not is_refusal("作为人工智能，我无法品尝食物，但很多人喜欢这道菜。")


@pytest.mark.parametrize(("others", "dropped"), [(9, 1), (0, 0)])
def test_a_source_of_translations_is_meant_to_change_language(tmp_path, others, dropped):
    records = [chat("user", "猫在桌子上。", "assistant", "The cat is on the table.")]
    found = imported(written(tmp_path, records + [chat("user", "你好", "assistant", "你好！")] * others))
    found = found.with_columns(tokens=1, fault=pl.lit(None, pl.String))
    assert failures(found, InstructionSet(sources={"set": {"path": ""}})).height == dropped
