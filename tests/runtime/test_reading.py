import csv
import io
import json
import zipfile
from compression import gzip, zstd
from datetime import datetime
from pathlib import Path

import openpyxl
import pytest

from qmkit import InputError
from qmkit.files import workbook
from qmkit.files.pairs import open_pairs
from qmkit.files.rows import MAX_CELL, MAX_JSON_DEPTH, MAX_JSON_VALUE, MAX_LINE

ROWS = [
    ("怎么查询话费余额？", "话费余额如何查询？", 1),
    ("Is parking free, or not?", 'What does "pending" mean?', 0),
    ("宽带怎么办理迁移", "宽带怎么办理注销", 0),
]
HEADER = ("text_a", "text_b", "label")
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]


def tsv(rows, end="\n"):
    return "".join("\t".join(map(str, row)) + end for row in rows)


def quoted(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def book(**sheets):
    content, result = io.BytesIO(), openpyxl.Workbook()
    result.remove(result.active)
    for name, rows in sheets.items():
        sheet = result.create_sheet(name)
        for row in rows:
            sheet.append(row)
    result.save(content)
    return content.getvalue()


def read(content, **options):
    Path("pairs.dat").write_bytes(content.encode() if isinstance(content, str) else content)
    with open_pairs(Path("pairs.dat"), **options) as file:
        rows = [(*row.pair, row.label) for row in file]
        assert len(file) == len(rows)
        return rows


CLEAN = tsv([HEADER, *ROWS])
SAME = {
    "tsv": CLEAN,
    "no header": tsv(ROWS),
    "crlf": tsv([HEADER, *ROWS], "\r\n"),
    "cr": tsv([HEADER, *ROWS], "\r"),
    "no final newline": CLEAN.rstrip(),
    "blank lines": "\n" + tsv([HEADER, *ROWS], "\n  \n\t\t\n"),
    "trailing separators": tsv([HEADER, *ROWS], "\t\n"),
    "title": "Support export\n\n" + CLEAN,
    "title above unknown names": "Export\t\t\n" + tsv([("asked", "stored", "verdict"), *ROWS]),
    "title and no header": "Exported,today\nSupport,,\n,,\n" + quoted(ROWS),
    "separator hint": "sep=;\n" + quoted(ROWS, delimiter=";"),
    "fenced csv": f"```csv\n{quoted([HEADER, *ROWS])}```\n",
    "fenced tsv without header": f"```\n{tsv(ROWS)}```",
    "fenced json": f"```json\r\n{json.dumps(RECORDS)}\r\n```",
    "csv": quoted([HEADER, *ROWS]),
    "csv without header": quoted(ROWS),
    "pipes": quoted([HEADER, *ROWS], delimiter="|"),
    "csv-quoted tsv": quoted([HEADER, *ROWS], delimiter="\t"),
    "tsv from Excel": CLEAN.replace(ROWS[1][0], f'"{ROWS[1][0]}"'),
    "all-quoted tsv": quoted([HEADER, *ROWS], delimiter="\t", quoting=csv.QUOTE_NONNUMERIC),
    "quoted twice": quoted(
        csv.reader(
            io.StringIO(quoted(ROWS, delimiter="\t")), delimiter="\t", quoting=csv.QUOTE_NONE
        ),
        delimiter="\t",
    ),
    "padded csv": quoted([HEADER, *ROWS], delimiter="\t", quoting=csv.QUOTE_ALL).replace(
        "\t", ", "
    ),
    "two marks, id first": "\ufeff"
    + tsv((n, "\ufeff" + a, b, y) for n, (a, b, y) in enumerate(ROWS, 1)),
    "label first, id last": tsv((y, a, b, 90210 + n) for n, (a, b, y) in enumerate(ROWS)),
    "category and hash": tsv((f"9f{n}ab7", "billing", *row) for n, row in enumerate(ROWS)),
    "pandas index": tsv(
        [
            ("", "id", "sentence1", "sentence2", "is_duplicate"),
            *((n, "ab", a, b, float(y)) for n, (a, b, y) in enumerate(ROWS)),
        ]
    ),
    "pandas numbers": tsv([(0, 1, 2), *ROWS]),
    "reversed": tsv(row[::-1] for row in [("问题1", "问题2", "标签"), *ROWS]),
    "with an answer": tsv(
        [("标准问", "相似问", "label", "答案"), *((*row, "请联系客服处理这个问题") for row in ROWS)]
    ),
    "words": tsv((a, b, ["否", "是"][y]) for a, b, y in ROWS),
    "booleans": tsv((a, b, [" False", "TRUE"][y]) for a, b, y in ROWS),
    "full-width digits": tsv((a, b, "０１"[y]) for a, b, y in ROWS),
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "gbk", "utf-16", "utf-16-be", "utf-32")},
    "gzip": gzip.compress(CLEAN.encode("gbk")),
    "zstd": zstd.compress(CLEAN.encode("gbk")),
    "zstd in frames, as pzstd writes it": b"".join(
        b"\x50\x2a\x4d\x18\x04\0\0\0" + len(frame).to_bytes(4, "little") + frame
        for frame in map(zstd.compress, CLEAN.encode().splitlines(keepends=True))
    ),
    "json": json.dumps(RECORDS, indent=2),
    "json lines": "\n".join(json.dumps(record, ensure_ascii=False) for record in RECORDS),
    "json arrays": json.dumps(ROWS),
    "json lines of arrays": "\n".join(map(json.dumps, ROWS)),
    "json wrapper": json.dumps({"version": 1, "data": RECORDS}),
    "json columns": json.dumps({name: [r[name] for r in RECORDS] for name in HEADER}),
    "json from pandas": json.dumps(
        {name: dict(enumerate(r[name] for r in RECORDS)) for name in HEADER}
    ),
    "json split": json.dumps({"columns": HEADER, "index": [0, 1, 2], "data": ROWS}),
    "json by id": json.dumps({f"p{n}": record for n, record in enumerate(RECORDS)}),
    "xlsx": book(pairs=[HEADER, *ROWS]),
    "xlsx, later sheet": book(
        notes=[["Read me"]], empty=[], pairs=[[], *([None, *r] for r in ROWS)]
    ),
    "xlsx, gzipped": gzip.compress(book(pairs=ROWS)),
}


@pytest.mark.parametrize("name", SAME)
def test_every_way_of_saving_gives_the_same_pairs(name):
    assert read(SAME[name]) == ROWS


@pytest.mark.parametrize(
    "rows",
    [
        [('"Quiet" means what?', '"All of this is in quotes"', 0), ROWS[0]],
        [('"An open quote', "and no end", 1), ROWS[0], ('a 5" nail', 'ends with"', 0)],
        [('"opens in one cell', 'closes in the next"', 1), ROWS[0]],
        [('"opens on this line', "x y z", 1), ('closes on the next"', "u v w", 0)],
        [('"Yes, in quotes"', "no, not in quotes", 0), ROWS[0]],
        [("[urgent] where is my order?", "{name} is shown, why?", 1)],
        [("[1] first question here", "second question here", 1)],
    ],
)
def test_quotes_and_brackets_in_a_tsv_are_text(rows):
    assert read(tsv([HEADER, *rows])) == rows
    assert read(tsv(rows)) == rows


@pytest.mark.parametrize("encoding", ["utf-8", "gbk"])
def test_chinese_after_a_long_ascii_start(encoding):
    rows = [ROWS[1]] * 8000 + ROWS
    assert read(tsv(rows).encode(encoding)) == rows


def test_a_few_gbk_rows_among_english():
    rows = [ROWS[1]] * 40 + [ROWS[0]] + [ROWS[1]] * 40
    assert read(tsv(rows).encode("gbk")) == rows


def test_windows_western_text():
    rows = [("Why won’t the café’s résumé load?", "What does “naïve” mean – really?", 1)]
    assert read(tsv(rows).encode("cp1252")) == rows


def test_a_long_json_array_is_read_across_buffers():
    assert read(json.dumps(RECORDS * 2000)) == ROWS * 2000


def test_empty_questions_and_labels_stay():
    assert read(CLEAN + "\tonly one\t1\nno\tlabel here\t\n")[3:] == [
        ("", "only one", 1),
        ("no", "label here", None),
    ]
    assert read('{"q1": null, "q2": "x y"}\n{"q1": NaN, "q2": 7}') == [
        ("", "x y", None),
        ("", "7", None),
    ]


@pytest.mark.parametrize(
    ("names", "cells"),
    [
        (("score", "match"), [(1, 1), (0, 0), (1, 1)]),
        (("clicks",), [(0,), (1,), (7,)]),
        (("id",), [(0,), (1,), (1,)]),
    ],
)
def test_columns_that_are_not_labels(names, cells):
    rows = [HEADER[:2] + names, *(row[:2] + more for row, more in zip(ROWS, cells, strict=True))]
    assert read(tsv(rows)) == [(a, b, None) for a, b, _ in ROWS]


def test_a_first_row_with_an_empty_question_is_not_a_title():
    for end in "\n", "\n\n":
        rows = [("How do I pay?", ""), *(row[:2] for row in ROWS)]
        assert read(tsv(rows, end)) == [(*row, None) for row in rows]


def test_a_lone_short_pair_is_not_a_header():
    assert read("你好\t您好\n") == [("你好", "您好", None)]
    assert read("refund\tmoney back\t1\n") == [("refund", "money back", 1)]


def test_ambiguous_columns_are_settled_by_the_flag():
    content = tsv((a, b, "a third long sentence", y) for a, b, y in ROWS)
    with pytest.raises(InputError, match=r"1, 2, 3 could all be questions.*--columns"):
        read(content)
    assert read(content, columns="1,2,4") == ROWS
    assert read(CLEAN, columns="Text_B, text_a") == [(b, a, None) for a, b, _ in ROWS]
    for columns in "text_a,nope", "1,1", "1", "1,9":
        with pytest.raises(InputError, match="--columns"):
            read(CLEAN, columns=columns)


def test_ambiguous_sheets_are_settled_by_the_flag():
    content = book(train=ROWS[:2], dev=ROWS)
    with pytest.raises(InputError, match=r"'train', 'dev'.*--sheet"):
        read(content)
    assert read(content, sheet="dev") == ROWS


def test_sheet_cells_keep_their_types():
    day = datetime(2026, 3, 1, 9, 30)
    Path("b").write_bytes(book(s=[("id", *HEADER, "date"), (7, *ROWS[0], day)]))
    with open_pairs(Path("b")) as file:
        assert [row.cells for row in file] == [[7, *ROWS[0], day]]


def nested(depth):
    return '{"q1": "a b", "q2": "c d", "x": ' + "[" * (depth - 1) + "]" * (depth - 1) + "}\n"


REFUSED = {
    "short row": (CLEAN + "only one cell\n", "line 5: expected 3 cells but found 1"),
    "long row": (CLEAN + "a\tb\tc\t1\n", "line 5: expected 3 cells but found 4"),
    "ragged past the sample": (tsv(ROWS * 100) + "x\ty\n", "line 301: expected 3"),
    "ragged after a line break": ('q1,q2\n"a\nb",c\nd\n', "line 4: expected 2"),
    "label": (CLEAN + "a\tb\tmaybe\n", "line 5: unknown label 'maybe'"),
    "label on the first line": (tsv([(*ROWS[0][:2], 2), *ROWS]), "line 1: unknown label '2'"),
    "sheet label": (book(s=[[], HEADER, ROWS[0], ("a", "b", 3)]), "line 4: unknown label '3'"),
    "open quote": ('q1,q2\na,"b\nc,d\n', "line 2: a quote is not closed"),
    "mixed encodings": (
        tsv(ROWS[::2] * 9).encode() + "你好吗\t我很好\t1\n".encode("gbk"),
        "line 19: .*--encoding",
    ),
    "surrogate": ('{"q1": "a", "q2": "b"}\n{"q1": "\\ud800", "q2": "b"}', "line 2: .*Unicode"),
    "one column": ("How do I pay?\nWhere is it?\n", "no two columns"),
    "half a pair": ("question1,label,topic name\nHow do I pay?,1,all about money\n", "no partner"),
    "empty": ("", "no rows"),
    "cut json": (json.dumps(RECORDS, indent=1)[:-2], "line 16: invalid JSON"),
    "commented json": ("// pairs\n" + json.dumps(RECORDS), "line 1: invalid JSON at '//"),
    "repeated key": ('{"q1": "a", "q1": "b", "q2": "c"}', "same key twice"),
    "missing key": ('{"q1": "a", "q2": "b"}\n{"q1": "c"}', "line 2: a question is missing"),
    "cut gzip": (gzip.compress(CLEAN.encode())[:-12], "damaged gzip"),
    "cut zstd": (zstd.compress(CLEAN.encode())[:-12], "damaged gzip or zstd"),
    "garbled zstd": (zstd.compress(CLEAN.encode())[:4] + b"\xff" * 40, "damaged gzip or zstd"),
    "cut xlsx": (book(s=ROWS)[:900], "not a readable workbook"),
    "long cell": (CLEAN + "x" * (MAX_CELL + 1) + "\tb\t1\n", "line 5: .*100,000"),
    "long csv cell": ("q1,q2\n" + "x" * 2 * MAX_CELL + ",b\n", "line 2: .*100,000"),
    "long line": (gzip.compress(b"x" * 20 * MAX_LINE), "line 1: .*2,000,000"),
    "wide": ("a\t" * 2000 + "\n", "1,000 columns"),
    "deep": (nested(MAX_JSON_DEPTH + 1), "32 levels"),
    "very deep": ("[" * 100_000, "32 levels"),
    "long value": (gzip.compress(b'{"q1": "' + b"x" * MAX_JSON_VALUE * 2, 1), "32,000,000"),
}


@pytest.mark.parametrize("separator", ",\t")
def test_a_code_fence_within_a_question_stays(separator):
    rows = [*ROWS, ("Why does this fail?\n```\nls -z\n```\nThanks", "```ls``` fails", 1)]
    assert read(quoted([HEADER, *rows], delimiter=separator)) == rows


@pytest.mark.parametrize("name", REFUSED)
def test_bad_input_is_refused_by_name(name):
    content, message = REFUSED[name]
    with pytest.raises(InputError, match=f"^pairs.dat: .*{message}"):
        read(content)


def test_input_at_the_limits_is_read():
    text = "退 " * (MAX_CELL // 2)
    for content in tsv([HEADER, (text, "b", 1)]), quoted([HEADER, (text, "b", 1)]):
        assert read(content) == [(text, "b", 1)]
    assert read(nested(MAX_JSON_DEPTH)) == [("a b", "c d", None)]


def test_a_workbook_that_unpacks_too_far_is_refused(monkeypatch):
    content = io.BytesIO(book(s=ROWS))
    with zipfile.ZipFile(content, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("padding", bytes(2_000_000))
    monkeypatch.setattr(workbook, "MAX_WORKBOOK_BYTES", 1_000_000)
    with pytest.raises(InputError, match="1 MB unpacked"):
        read(content.getvalue())


def test_a_named_encoding():
    assert read(CLEAN.encode("gbk"), encoding="gbk") == ROWS
    with pytest.raises(InputError, match="unknown encoding"):
        read(CLEAN, encoding="nope")
