"""The comparison of a pair, with no model. The pairs are model-labelled."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qmkit.model.conflict_weights import describe
from qmkit.text.comparison import SAME, compare
from qmkit.text.quantities import read_quantities

UNKNOWN = "鲣鲅".__contains__


def table(text):
    return [tuple(line.strip().split(" | ")) for line in text.strip().splitlines()]


CONFLICTS = table("""
    number | Change it to anna@example.com | Change it to hanna@example.com
    number | Does it fit the iPhone 15 Pro? | Does it fit the iPhone 15 Pro Max?
    number | Send last month's invoice | Send this month's invoice
    number | What is in plan A? | What is in plan B?
    number | 两大一小多少钱 | 一大两小多少钱
    negation | Do the cakes contain gluten? | Are the cakes gluten-free?
    name | 请给张伟开通权限 | 请给李强开通权限
    number | Where is order 5512873? | Where is order 5512837?
    number | Can I pay 200 euros? | Can I pay 200 dollars?
    number | A room for 2 adults and 2 children | A room for 2 adults and 3 children
    number | Does it run on Python 3.1? | Does it run on Python 3.10?
    number | Is it open at 7am? | Is it open at 7pm?
    number | Is it open on Monday? | Is it open on Friday?
    number | I need one ticket | I need two tickets
    number | Is a B+ enough? | Is a B- enough?
    number | Is -5 degrees safe? | Is 5 degrees safe?
    number | What is account 12345678901234567890? | What is account 12345678901234567891?
    number | 3月5日有票吗 | 5月3日有票吗
    number | 转账一万五要手续费吗 | 转账一万零五要手续费吗
    number | 上午九点能来吗 | 晚上九点能来吗
    negation | Which fares are refundable? | Which fares aren't refundable?
    negation | The price with a contract | The price without a contract
    negation | 保价的快递丢了怎么赔 | 没保价的快递丢了怎么赔
    opposite | How do I lock my card? | How do I unlock my card?
    opposite | Turn roaming on | Turn roaming off
    opposite | 这个药饭前吃吗 | 这个药饭后吃吗
    role | Trains from Leeds to York | When do trains go to Leeds from York
    role | Flights from Oslo | Flights to Oslo
    role | Can my landlord sue me? | Can I sue my landlord?
    role | 成都到杭州怎么走 | 杭州到成都怎么走
    role | 公司欠我钱怎么办 | 我欠公司钱怎么办
    name | Do you ship to Austria? | do you ship to australia
    name | Is Zentrova down? | Is Quillmark down?
    name | 可以发顺丰吗 | 可以发圆通吗
    name | 请转给小王 | 请转给小李
    character | 鲣鱼怎么做 | 鲅鱼怎么做
    character | What does 🦩 mean? | What does 🦔 mean?
""")
HARMLESS = table("""
    Does it take 3-5 days? | Does it take three to five days?
    Is it at half past two? | Is it at 2:30?
    Hi Tom, where is my parcel? | Hi Sarah, where is my parcel?
    Send my invoice. Regards, Sales, tel 555 0101 | Send my invoice. Regards, Audit, tel 555 0199
    Can I borrow 10k? | Can I borrow $10,000?
    Is 1.5 kg allowed? | Is 1500 g allowed?
    Open on March 5, 2024? | Open on 2024-03-05?
    Call 138 0013 8000 | Call 13800138000
    Order 5512873 has not come | My order has not come for 3 days
    One earbud is dead | An earbud died after three days
    Where are my notes? | Where can I find my notes?
    Isn't breakfast included? | Is breakfast included?
    I can't log in | How do I log in?
    Has my order shipped? | My order hasn't shipped
    The printer is not online | The printer is offline
    Is the train cheaper than the bus? | Is the bus more expensive than the train?
    Does my manager approve my leave? | Is my leave approved by my manager?
    Why won't my printer connect to Wi-Fi? | What stops my printer from joining the Wi-Fi?
    Distance between Oslo and Bergen | Distance between Bergen and Oslo
    Do you deliver to NYC? | Do you deliver to New York City?
    Hi, this is Priyanka. Where is my parcel? | Hi, this is Matthias. Where is my parcel?
    Please refund me 🙏 | Please refund me 😊
    Wo finde ich meine Rechnung? | Wo sehe ich meine Abrechnung?
    运单73920516三天没更新 | 运单73920516已经3天没更新
    可不可以开发票 | 可以开发票吗
    借两万块一年利息多少 | 借20000元一年利息多少
    水费电费在哪交 | 电费水费在哪交
    招行信用卡年费多少 | 招商银行信用卡年费多少
""")


@pytest.mark.parametrize(("kind", "first", "second"), CONFLICTS)
def test_a_conflict_is_found_in_any_spelling_and_order(kind, first, second):
    for pair in (first, second), (second, first), (first.upper(), second.lower()):
        assert kind in describe(compare(pair, UNKNOWN).findings).split("+")


@pytest.mark.parametrize(("first", "second"), HARMLESS)
def test_a_harmless_twin_has_none(first, second):
    assert describe(compare((first, second), UNKNOWN).findings) == ""


@pytest.mark.parametrize(
    "pair",
    table("""
        Collect at 3pm | Collect at 15:00
        Refund within thirty days | Refund within 30 days
        Contact the IRS | Contact the Internal Revenue Service
        Why is my coupon not valid | Why is my coupon invalid
        Hello, where is my parcel? Thanks | where is my parcel?
        会员打八五折吗 | 会员打8.5折吗
        请问能不能货到付款 | 能货到付款吗
    """),
)
def test_the_model_reads_one_meaning_in_one_wording(pair):
    first, second = compare(pair, UNKNOWN).texts
    assert first == second


ENGLISH = "zero one two three four five six seven eight nine".split()  # noqa: SIM905


@given(st.integers(1, 9), st.integers(0, 9), st.integers(1, 9))
def test_a_number_has_one_value_however_it_is_written(thousands, hundreds, ones):
    value, han = 1000 * thousands + 100 * hundreds + ones, "零一二三四五六七八九"
    middle = f" {ENGLISH[hundreds]} hundred" * bool(hundreds)
    spellings = (
        f"{value:,}",
        f"{value}.00",
        f"{ENGLISH[thousands]} thousand{middle} and {ENGLISH[ones]}",
        f"{han[thousands]}千{f'{han[hundreds]}百' * bool(hundreds)}零{han[ones]}",
    )
    for text in spellings:
        assert [each.number for each in read_quantities(text)] == [str(value)], text


PIECES = (
    "from to not no a and 1 0 3pm 1,200 .5 / - : ^ $ % half thousand point one may e101 c++ "
    "点 万 半 十 两 块 不 吗 到 比 小王 北京 开启 关闭 👍 鲣 ， ? ² ٣ ß "
    "enable disable uk paris a@b.cn \n 9999999999999999"
)
QUESTION = st.builds(
    str.join, st.sampled_from(["", " "]), st.lists(st.sampled_from(PIECES.split(" ")), max_size=9)
)


@settings(max_examples=1000)
@given(QUESTION | st.text(max_size=9), QUESTION)
def test_the_order_of_a_pair_changes_nothing(first, second):
    one, other = compare((first, second), UNKNOWN), compare((second, first), UNKNOWN)
    assert (one.texts, *one[1:]) == (other.texts[::-1], *other[1:])


@given(QUESTION.filter(str.strip))
def test_a_question_is_the_same_as_itself(text):
    assert compare((text, f" {text}"), UNKNOWN).findings == SAME


FORM = "Helpdesk form. Site: head office. Priority: normal. Contact by: e-mail. Your request: "


@pytest.mark.parametrize(
    ("first", "second", "read"),
    [
        (
            FORM + "the lift is stuck",
            FORM + "I need a permit",
            ("the lift is stuck", "i need a permit"),
        ),
        (
            "退" * 600 + "怎么改密码",
            "退" * 600 + "发票在哪",
            ("退" * 16 + "怎么改密码", "退" * 16 + "发票在哪"),
        ),
    ],
)
def test_a_long_shared_template_is_taken_off(first, second, read):
    assert compare((first, second), UNKNOWN).texts == read


def test_a_long_shared_question_is_not_a_template():
    question = "how do i move the standing order for my rent to another day of the month? "
    pair = question + "it is urgent", question + "i looked everywhere"
    assert compare(pair, UNKNOWN).texts == pair
