site_name: manyview
use_directory_urls: false
theme:
  name: mkdocs
  highlightjs: false # it would be fetched from another site
validation:
  anchors: warn
  omitted_files: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false
nav:
  - Start: index.md
  - Tasks:
      - Classify: classify.md
      - Predict a number: numbers.md
      - Predict survival: survival.md
      - Print a panel: panel.md
      - From files to a validated model: validate.md
      - Results for a paper: paper.md
      - Share a model: sharing.md
      - Store and serve a model: serve.md
      - Cluster: cluster.md
      - Single cells: cells.md
      - Your files: files.md
      - Formats: formats.md
      - Text, pictures and one wide table: text.md
      - AnnData and MuData: scverse.md
      - Uncertainty: uncertainty.md
  - Papers:
      - Methods: methods.md
      - Fusion on your own networks: networks.md
      - Comparing methods: comparing.md
      - The field's protocols: protocols.md
      - Results: results.md
      - The GTMC-HOA paper: gtmc.md
      - The IMC paper: imc.md
  - Scale: scale.md
  - Reference:
      - Overview: reference.md
      - Data and files: api/data.md
      - Predictors: api/predictors.md
      - Clusterers: api/clusterers.md
      - Assessments: api/assessments.md
      - Evaluation and reports: api/evaluation.md
      - Layers and opinions: api/layers.md
      - The papers' rivals: api/baselines.md
  - Changelog: changelog.md
  - Develop:
      - Design: design.md
      - Contributing: contributing.md
