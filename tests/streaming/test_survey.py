"""What a metric learns of a source, and how often that reads it."""

import numpy as np
import pandas as pd
import pytest

from medoidal import read
from medoidal._base.parallel import Workers
from medoidal.data.formats.parquet import ParquetFragment
from medoidal.distances.choice import fit_metric
from medoidal.streaming.survey import SourceSurvey

ROWS = 30_000


@pytest.mark.parametrize("row_group_size", [5_000, ROWS])
def test_one_pass_over_parquet_gives_the_scales_of_the_frame(row_group_size, tmp_path, monkeypatch):
    table = pd.DataFrame(np.random.default_rng(0).lognormal(size=(ROWS, 3))).add_prefix("x")
    table.to_parquet(tmp_path / "t.parquet", row_group_size=row_group_size)
    source, features, decoded = read(tmp_path / "t.parquet"), ParquetFragment.features, []

    def counted(*arguments):
        for part in features(*arguments):
            decoded.append(len(part))
            yield part

    monkeypatch.setattr(ParquetFragment, "features", counted)
    metrics = [fit_metric("auto", SourceSurvey(of, Workers(2))) for of in (source, read(table))]
    assert sum(decoded) == ROWS
    np.testing.assert_array_equal(metrics[0].centres, metrics[1].centres)
    np.testing.assert_array_equal(metrics[0].factors, metrics[1].factors)
