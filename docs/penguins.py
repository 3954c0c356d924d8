"""Draws the README's picture. Run it from the project's root: python docs/penguins.py"""

from matplotlib.figure import Figure
from PIL import Image

import medoidal

PATH = "docs/penguins.png"

penguins = medoidal.read("examples/penguins.csv", label="species")
model = medoidal.IMMFC(3, random_state=0).fit(penguins)

figure = Figure((7.2, 3.4), layout="constrained")
rows, words = figure.subplots(1, 2, width_ratios=(1, 0.9))
medoidal.plot.cluster_map(model, rows).set_xlabel("344 penguins, placed by the model's distance")
words.set_axis_off()
for cluster in model.describe().clusters:
    top, colour = 0.95 - cluster.cluster / 3, medoidal.plot.colour(cluster.cluster)
    title = (
        f"Cluster {cluster.cluster}: {cluster.size} rows, like row {cluster.exemplars[0]['row']}"
    )
    words.text(0.03, top, title, color=colour, fontweight="bold", fontsize=11, va="top")
    traits = "\n".join(map(str, cluster.traits[:3]))
    words.text(0.03, top - 0.08, traits, va="top", linespacing=1.35)
figure.savefig(PATH, dpi=130)
Image.open(PATH).convert("RGB").quantize(128, Image.Quantize.FASTOCTREE).save(PATH, optimize=True)
