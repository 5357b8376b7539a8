site_name: polytomy
site_description: Turn any binary classifier into a fast, calibrated multiclass one.

theme:
  name: readthedocs
  navigation_depth: 3

nav:
  - Home: index.md
  - Getting started:
      - Tutorial: tutorial.md
      - Moving from sklearn.multiclass: from-scikit-learn.md
      - Moving from SVC(probability=True): from-svc-probability.md
  - Guide:
      - Tuning: tuning.md
      - Probabilities: probabilities.md
      - Top k and not sure: not-sure.md
      - Tagging: tagging.md
      - Label trees: label-trees.md
      - The command: command.md
      - Model files: model-files.md
      - Export and deployment: deploying.md
  - Going further:
      - Choosing a reduction: choosing.md
      - Studies and plots: studies.md
      - Codebooks: codebooks.md
      - Decoding: decoding.md
      - After fitting: after-fitting.md
      - Scaling out: scaling-out.md
  - Reference:
      - API: api.md
      - Benchmarks: benchmarks.md
      - Cost as classes grow: scaling.md
      - Architecture: architecture.md

validation:
  omitted_files: warn
  anchors: warn

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            force_inspection: true  # shared parts of docstrings are filled in on import
            filters: ["!^_(?!_neg__)"]
            heading_level: 3
            members_order: source
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
