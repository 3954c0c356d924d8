import gzip

import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest

from medoidal.data import read
from tests.data.helpers import everything, records, saved

TABLE = pa.table(
    {"x": np.arange(12) / 8, "year": [2023, 2024] * 6, "town": ["São Paulo", "a/b", None] * 4}
)


@pytest.fixture(params=["parquet", "csv"])
def job(request, tmp_path):
    """What Spark leaves when one of its attempts has failed."""
    folder = tmp_path / "job"
    hive = {"format": request.param, "partitioning_flavor": "hive"}
    ds.write_dataset(TABLE, folder, partitioning=["year", "town"], **hive)
    ds.write_dataset(TABLE, folder / "_temporary" / "0", partitioning=["year"], **hive)
    for name in ("_SUCCESS", "._SUCCESS.crc", "_committed_12"):
        saved(folder, "", name)
    (folder / "year=2024").rename(tmp_path / "elsewhere")
    (folder / "year=2024").symlink_to(tmp_path / "elsewhere")
    return folder, request.param


def test_a_folder_has_the_rows_and_columns_of_an_arrow_dataset(job):
    folder, format = job
    expected = ds.dataset(folder, format=format, partitioning="hive").to_table().to_pylist()
    assert sorted(expected, key=lambda row: row["x"]) == TABLE.to_pylist()
    pattern = folder / "*" / "*" / f"*.{format}"
    for given in (folder, folder / "*", sorted(folder.glob("[!.]*")), pattern):
        assert records(read(given)) == expected
    assert "_temporary" in read(folder).notes[0]
    assert list(records(read(folder / "year=2023"))[0]) == ["x", "town"]


def test_a_model_that_goes_by_position_passes_over_new_keys(tmp_path):
    (tmp_path / "day=1").mkdir()
    part = saved(tmp_path / "day=1", "1.5,2\n3,4\n")
    assert records(read(tmp_path, like=read(part).schema)) == records(read(part))


@pytest.mark.parametrize(("log", "engine"), [("_delta_log", "Delta Lake"), (".hoodie", "Hudi")])
def test_a_table_with_a_log_is_refused_by_name(tmp_path, log, engine):
    pq.write_to_dataset(TABLE, tmp_path, ["year"])
    (tmp_path / log).mkdir()
    saved(tmp_path / log, '{"add": {}}', "0.json")
    for given in (tmp_path, tmp_path / "year=2023", tmp_path / "*" / "*.parquet"):
        with pytest.raises(ValueError, match=f"is a {engine} table"):
            read(given)


@pytest.mark.parametrize(
    ("suffix", "empty", "full"),
    [
        (".csv", b"", b"x\n1.5\n"),
        (".csv", b"x\n", b"x\n1.5\n"),
        (".csv", b'""\n', b"x\n1.5\n"),
        (".csv.gz", gzip.compress(b"\n", mtime=0), gzip.compress(b"x\n1.5\n", mtime=0)),
        (".json", b"[]", b'{"x": 1.5}\n'),
        ("", b"", b"x,y\n1.5,\n"),
    ],
)
def test_an_empty_part_is_passed_over(tmp_path, suffix, empty, full):
    first = saved(tmp_path, empty, f"part-0{suffix}")
    with pytest.raises(ValueError, match="is empty"):
        read(first)
    saved(tmp_path, full, f"part-1{suffix}")
    source = read(tmp_path)
    assert (records(source), source.notes) == ([{"x": 1.5}], (f"Passed over {first}: empty.",))


def test_empty_parts_of_parquet_and_npy(tmp_path):
    for number, rows in enumerate((0, 12, 0)):
        pq.write_table(TABLE[:rows], tmp_path / f"{number}.parquet")
        np.save(tmp_path / f"{number}.npy", np.ones((rows, 2)))
    assert records(read(tmp_path / "*.parquet")) == TABLE.to_pylist()
    np.testing.assert_array_equal(everything(read(tmp_path / "*.npy")), np.ones((12, 2)))


def test_a_folder_that_links_lead_to_again_is_read_once(tmp_path):
    (tmp_path / "year=2024").mkdir()
    saved(tmp_path / "year=2024", "x\n1.5\n")
    (tmp_path / "latest").symlink_to("year=2024")
    (tmp_path / "again").symlink_to(".")
    assert records(read(tmp_path)) == [{"x": 1.5, "year": 2024}]


def test_a_name_with_an_underscore_is_read_where_it_is_asked_for(tmp_path):
    paths = [saved(tmp_path, "x\n1.5\n", name) for name in ("_a.csv", "b.csv")]
    assert [read(X).paths for X in (tmp_path, tmp_path / "_*")] == [(paths[1],), (paths[0],)]
    assert read(paths).n_rows == 2


def test_a_manifest_beside_the_parts_is_no_row(tmp_path):
    pq.write_table(TABLE, tmp_path / "part-0.parquet")
    (tmp_path / "manifest.json").write_text('{"parts": 1, "format": "parquet", "rows": 12}')
    with pytest.raises(ValueError, match=r"manifest\.json.* differ in the column"):
        read(tmp_path)


def test_csv_parts_as_dask_names_them(tmp_path):
    for part in range(2):
        (tmp_path / f"{part}.part").write_text(f",x,y\n0,1.5,{part}\n1,2.5,7\n")
    assert everything(read(tmp_path)).tolist() == [[1.5, 0], [2.5, 7], [1.5, 1], [2.5, 7]]
