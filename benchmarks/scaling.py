"""Run the default scaling study, print it as Markdown tables, and draw docs/img/scaling.png."""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt

from polytomy import plot, scaling_study
from polytomy.studies import growth_exponents

FIGURE = Path(__file__).resolve().parents[1] / "docs" / "img" / "scaling.png"


def markdown(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def growth_table(study):
    first, last = study["n_classes"].min(), study["n_classes"].max()
    header = ["Engine", "Codebook", f"Fit, {first} classes", f"Fit, {last} classes"]
    header += ["Time growth", "Learner growth", "Time exponent", "Learner exponent"]
    rows = []
    for curve, exponents in growth_exponents(study).iterrows():
        steps = study.set_index("n_classes").groupby(["engine", "codebook"]).get_group(curve)
        times, learners = steps["fit_time"], steps["learners"]
        rows.append(
            [
                *curve,
                *(f"{1000 * times[count]:,.1f} ms" for count in (first, last)),
                *(f"{values[last] / values[first]:.1f}x" for values in (times, learners)),
                *(f"{exponent:.2f}" for exponent in exponents),
            ]
        )
    return markdown(header, rows)


def steps_table(study):
    header = ["Engine", "Codebook", "Classes", "Learners", "Fit", "Test error"]
    rows = [
        [
            s.engine,
            s.codebook,
            s.n_classes,
            s.learners,
            f"{1000 * s.fit_time:,.1f} ms",
            f"{s.error:.1%}",
        ]
        for s in study.itertuples()
    ]
    return markdown(header, rows)


def draw(study, path):
    figure, (linear, log) = plt.subplots(1, 2, figsize=(13, 5.2), layout="constrained")
    plot.scaling(study, ax=linear)
    plot.scaling(study, ax=log, log=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--figure", type=Path, default=FIGURE, help="where to write the picture")
    arguments = parser.parse_args()
    study = scaling_study()
    print(growth_table(study), steps_table(study), sep="\n\n")
    draw(study, arguments.figure)


if __name__ == "__main__":
    main()
