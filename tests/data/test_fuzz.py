"""Any bytes give rows, or an error on one line that names the file."""

import gzip
import io
import random

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from medoidal.data import as_records, open_output, read
from tests.data.helpers import saved

CSV = b'id,x,kind,day\n007,1.5,"a,b",31/01/2024\n008,"1,234.5",b,01/02/2024\n009,NA,b,\n'
TOKENS = [
    *(bytes([byte]) for byte in b"\"',;\t |\n\r\0\xff#%{}[]\\-.e9"),
    *(b"null", b"inf", b"\xc3\xa9", b"\xff\xfe", b"9" * 30, b"[" * 3000, b"\\ud800", b"Total"),
]


def written(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def write_workbook(buffer):
    book = openpyxl.Workbook()
    for row in (["x", "kind"], [1.5, "a"], [2, "b"]):
        book.active.append(row)
    book.save(buffer)


TABLE = pa.table({"x": [1.5, None], "kind": ["a", "b"], "v": [[1.0], [2.0]]})
SEEDS = {
    "a.csv": CSV,
    "a.tsv": b"Title\n\nx\ty\n1,5\t2\n3,5\t4\nTotal\t6\n",
    "a.csv.gz": gzip.compress(CSV, mtime=0),
    "a.txt": b"1 2 3\n4 5 6\n7 8 9\n",
    "b.txt": b"1 2 3\n4 5\n7 8 9 1\n1\n2 3 4 5 6\n",
    "a.jsonl": b'{"x": 1, "t": "a", "o": {"y": true}}\n{"x": 2.5, "t": null}\n',
    "b.jsonl": b'{"v": [1, 2], "t": "a"}\n{"v": [3, 4], "t": "b"}\n',
    "a.json": b"[[[1, 2], [3, 4]],\n[[5, 6]]]",
    "a.arff": b"@relation r\n@attribute x real\n@attribute k {a,b}\n@data\n1,'a'\n?,b\n",
    "a.npy": written(lambda file: np.save(file, np.eye(3))),
    "a.npz": written(lambda file: np.savez_compressed(file, X=np.eye(3))),
    "a.parquet": written(lambda file: pq.write_table(TABLE, file, compression=None)),
    "a.xlsx": written(write_workbook),
}


def mutated(data, chance):
    for _ in range(chance.randint(1, 4)):
        at = chance.randrange(len(data) + 1)
        token = chance.choice([*TOKENS, chance.randbytes(1), data[:at][-20:], b""])
        data = data[:at] + token + data[at + chance.choice([0, len(token), len(token), 5]) :]
    return data[: chance.randrange(len(data) + 1)] if chance.random() < 0.1 else data


def check(path, like=None):
    try:
        source = read(path, like=like)
        batches = list(source.batches(2, whole=True))
    except ValueError as error:
        return str(error)
    assert sum(len(as_records(batch.objects, source.schema)) for batch in batches) == source.n_rows
    assert source.n_rows > 0
    with open_output(path.with_name("out.csv")) as output:
        output.prepare(batches[0].whole)
    return None


@pytest.mark.parametrize("name", SEEDS)
def test_damaged_files_give_rows_or_a_clear_error(tmp_path, name):
    chance = random.Random(name)
    like = read(saved(tmp_path, SEEDS[name], name)).schema
    for _ in range(30):
        path = saved(tmp_path, mutated(SEEDS[name], chance), name)
        message = check(path, chance.choice([None, None, like]))
        if message is not None:
            assert "\n" not in message
            assert name in message or message.startswith(("The ", "Complex"))
