"""Pairs whose labels follow a rule about words, which evidence can teach and no model knows."""

import random

import numpy as np

_LANGUAGES = {
    "chinese": (
        "订单 发票 密码 会员 地址 积分 套餐 账单 快递 合同 宽带 保单",
        "查询 修改 取消 恢复 申请 下载 打印 绑定",
        "手机 电脑 周末 晚上 北京 上海",
        "海外 公司 学生 孩子 夏天 网页",
        "{extra}怎么{verb}{noun}",
    ),
    "english": (
        "order invoice password account address coupon plan bill parcel contract router policy",
        "check edit cancel restore request download print renew",
        "phone laptop weekend night london paris",
        "abroad company student child summer browser",
        "how do I {verb} my {noun} {extra}",
    ),
}


def ruled_pairs(count, seed, language="chinese"):
    """Return (a, b, label). A pair differs in one added word: some such words change the meaning.

    Seeds of different parity share no pair.
    """
    *lists, form = _LANGUAGES[language]
    nouns, verbs, telling, idle = (words.split() for words in lists)
    everything = [(n, v, e) for n in nouns for v in verbs for e in idle + telling]
    random.Random(0).shuffle(everything)
    return [
        (
            form.format(noun=noun, verb=verb, extra="").strip(),
            form.format(noun=noun, verb=verb, extra=extra),
            int(extra in idle),
        )
        for noun, verb, extra in random.Random(seed).sample(everything[seed % 2 :: 2], count)
    ]


def parted(rows):
    return [row[:2] for row in rows], np.array([row[2] for row in rows], np.bool_)


def accuracy(matcher, rows):
    pairs, labels = parted(rows)
    return np.mean((matcher.score(pairs) >= matcher.threshold) == labels)
