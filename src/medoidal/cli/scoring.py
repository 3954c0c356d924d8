"""The command that scores an output file against true classes."""

import json
from pathlib import Path

import click
import numpy as np

from medoidal.cli.inputs import Options, open_data
from medoidal.cli.printing import scores_line
from medoidal.data import arrow, read
from medoidal.evaluation import Contingency

BATCH_ROWS = 1 << 14


def evaluate(options: Options) -> None:
    path = Path(options["labels_path"])
    if options["data"]:
        labelled, classed = read(path, columns=["cluster"]), open_data(options)
    else:
        labelled = classed = open_data({**options, "data": [path], "columns": ["cluster"]})
    if labelled.n_rows != classed.n_rows:
        raise ValueError(
            f"{path} has {labelled.n_rows:,} rows, but the data has {classed.n_rows:,}. "
            "Give the data that was clustered."
        )
    if labelled.schema.kind != "numbers":
        raise ValueError(f'{path}: the column "cluster" must hold numbers.')
    classes = Contingency()
    batches = labelled.batches(BATCH_ROWS, whole=True), classed.batches(BATCH_ROWS)
    for labels, truth in zip(*batches, strict=True):
        assert labels.whole is not None
        if classed is not labelled and labels.whole.column_names[0] == "row":
            rows = arrow.to_numpy(arrow.flat(labels.whole["row"]).cast("int64"))
            if (rows != labels.start + np.arange(len(rows))).any():
                raise ValueError(f'{path} is no longer in the order of the data. Sort it by "row".')
        classes.add(truth.truth, arrow.from_numpy(labels.objects[:, 0]))
    scores = classes.scores()
    if options["as_json"]:
        click.echo(json.dumps({"rows": classes.n_rows, **scores}, indent=2))
    else:
        click.echo(f"{classes.n_rows:,} rows. {scores_line(options['label'], scores)}")
