"""Writes the measured part of docs/paper.md, and its figure, from the runs finished so far."""

import numpy as np

from benchmarks.paper_plan import DATA, FIGURE_TU, Cell, figure_cells, planned_runs, published

MARKER = "<!-- benchmarks/paper.py writes everything below. -->"
FIGURE = "paper-figure-3.png"
TOLERANCE = 0.04  # of mean accuracy, below which a cell is listed as short of the paper
SCORES = {"accuracy": "accuracy", "f_measure": "F-measure", "nmi": "NMI"}
NUMERALS = {"accuracy": "III", "f_measure": "IV", "nmi": "V"}
METHODS = ("OFCMD", "HOFCMD", "IMMFC")
SWEPT = [name for name, data in DATA.items() if data.figure_chunk]
TABLE_VI = (("OFCMD", 1), ("HOFCMD", 25), ("IMMFC", 25))
TABLE_VIII = {"s1": 2.5, "mnist": 25, "covtype": 0.25, "malware24": 10}  # IMMFC's chunk


def _values(results, cell, score):
    return [scores[score] for scores in results.get(cell, {}).values()]


def _figures(mean, sd=None, least=None, most=None):
    spread = "" if sd is None else f" ± {sd:.4f}"
    return f"{mean:.4f}{spread}" + ("" if least is None else f" ({least:.4f} to {most:.4f})")


def _ours(results, cell, score):
    values = _values(results, cell, score)
    if len(values) > 1:
        return _figures(np.mean(values), np.std(values, ddof=1), min(values), max(values))
    return _figures(values[0]) if values else "not run" if cell.orders else "too large"


def _papers(cell, score):
    return _figures(*published()[cell, score]) if (cell, score) in published() else "not given"


def _orders(results, cell):
    done = len(results.get(cell, ()))
    return str(done) if done == cell.orders else f"{done} of {cell.orders}"


def _table(title, columns, rows):
    lines = [f"| {' | '.join(row)} |" for row in (columns, ["---"] * len(columns), *rows)]
    return "\n".join([f"{title}\n", *lines])


def _comparison(results, title, cells_and_scores):
    columns = [
        "data",
        "chunk",
        "method",
        "score",
        "paper",
        "as published",
        "orders",
        "default IMMFC",
    ]
    rows = [
        [
            DATA[cell.data].title,
            f"{cell.chunk:g}%",
            cell.method,
            SCORES[score],
            _papers(cell, score),
            _ours(results, cell, score),
            _orders(results, cell),
            _ours(results, Cell(cell.data, "default"), score) if cell.method == "IMMFC" else "",
        ]
        for cell, score in cells_and_scores
    ]
    # A column with one value throughout is in the title already.
    shown = [at for at in range(len(columns)) if at not in (0, 3) or len({r[at] for r in rows}) > 1]
    return _table(title, [columns[at] for at in shown], [[r[at] for at in shown] for r in rows])


def _shortfalls(results):
    cells = [cell for cell, score in published() if score == "accuracy" and cell in results]
    ours = {cell: np.mean(_values(results, cell, "accuracy")) for cell in cells}
    papers = {cell: published()[cell, "accuracy"][0] for cell in cells}
    short = [cell for cell in cells if papers[cell] - ours[cell] > TOLERANCE]
    rows = [
        [
            DATA[cell.data].title,
            f"{cell.chunk:g}%",
            cell.method,
            *(f"{value:.4f}" for value in (papers[cell], ours[cell], papers[cell] - ours[cell])),
            _orders(results, cell),
        ]
        for cell in sorted(short, key=lambda cell: cell.method != "IMMFC")
    ]
    title = (
        f"## Cells short of the paper\n\nOf the {len(cells)} cells that were run, {len(short)} "
        f"have a mean accuracy more than {TOLERANCE} below the paper's."
    )
    columns = ["data", "chunk", "method", "paper", "as published", "short by", "orders"]
    return _table(title, columns, rows) if rows else title


def _defaults(results):
    rows = []
    for name, data in DATA.items():
        cell = Cell(name, "default")
        best = max(
            figures[0]
            for (other, score), figures in published().items()
            if (other.data, other.method, score) == (name, "IMMFC", "accuracy")
        )
        ours = (_ours(results, cell, score) for score in ("accuracy", "nmi"))
        rows.append([data.title, f"{best:.4f}", *ours, _orders(results, cell)])
    columns = ["data", "the paper's best IMMFC accuracy", "accuracy", "NMI", "orders"]
    return _table("## Default IMMFC, given only k", columns, rows)


def _figure(results, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 3), layout="constrained")
    for axes, name in zip(figure.subplots(1, len(SWEPT)), SWEPT, strict=True):
        cells = [cell for cell in figure_cells(name) if cell in results]
        runs, tus = [_values(results, c, "accuracy") for c in cells], [c.tu for c in cells]
        axes.plot(tus, [*map(np.mean, runs)], "o-", label="as published: mean and range")
        axes.fill_between(tus, [*map(min, runs)], [*map(max, runs)], alpha=0.2)
        own = Cell.of(name, "IMMFC", DATA[name].figure_chunk)
        axes.plot(own.tu, published()[own, "accuracy"][0], "k*", ms=10, label="paper")
        if default := _values(results, Cell(name, "default"), "accuracy"):
            axes.axhline(np.mean(default), color="C1", linestyle="--", label="default IMMFC")
        axes.set(title=f"{DATA[name].title}, {own.chunk:g}% chunks", xlabel="Tu", xscale="log")
        axes.set(xlim=(FIGURE_TU[0] / 1.5, FIGURE_TU[-1] * 1.5), ylabel="accuracy")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    figure.savefig(path, dpi=90)
    rows = [
        [DATA[name].title, f"{cell.tu:g}", _ours(results, cell, "accuracy"), _orders(results, cell)]
        for name in SWEPT
        for cell in figure_cells(name)
    ]
    title = f"## Figure 3: accuracy by Tu\n\n![Accuracy by Tu, as in the table below]({FIGURE})"
    return _table(title, ["data", "Tu", "as published", "orders"], rows)


def write_page(results, path):
    runs = planned_runs()
    done = sum(order in results.get(cell, ()) for cell, order in runs)
    parts = [f"The tables rest on {done:,} of the {len(runs):,} planned runs."]
    parts += [_defaults(results), _shortfalls(results)]
    for score, numeral in NUMERALS.items():
        parts.append(f"## Table {numeral}: {SCORES[score]}")
        for name in SWEPT:
            cells = [
                (cell, of)
                for cell, of in published()
                if (cell.data, of) == (name, score) and cell.method in METHODS
            ]
            parts.append(_comparison(results, f"### {DATA[name].title}", cells))
    cells = [(Cell.of("malware24", *row), score) for score in SCORES for row in TABLE_VI]
    parts.append(_comparison(results, "## Table VI: Malware24", cells))
    cells = [
        (Cell.of(name, *row), score)
        for name, chunk in TABLE_VIII.items()
        for score in SCORES
        for row in (("PFC", 100), ("IMMFC", chunk))
    ]
    parts.append(_comparison(results, "## Table VIII: IMMFC and PFC", cells))
    parts.append(_figure(results, path.with_name(FIGURE)))
    path.write_text("\n\n".join([path.read_text().split(MARKER)[0] + MARKER, *parts]) + "\n")
