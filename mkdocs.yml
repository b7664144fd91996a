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
  - Guides:
      - A clinical study: clinical.md
      - Single cells: cells.md
      - A table with text: table.md
      - A new method: new-method.md
      - Serve a model: serve.md
  - Promises: promises.md
  - Reference:
      - Commands, outputs and names: reference.md
      - Input files: files.md
      - Formats: formats.md
      - Evaluation: evaluation.md
      - Methods: methods.md
      - Large data: scale.md
  - Python:
      - Data and files: api/data.md
      - Predictors: api/predictors.md
      - Clusterers: api/clusterers.md
      - Assessments: api/assessments.md
      - Evaluation and reports: api/evaluation.md
      - Layers and opinions: api/layers.md
      - The papers' rivals: api/baselines.md
  - Results:
      - The defaults: results.md
      - The papers, reproduced: papers.md
  - Project:
      - Changelog: changelog.md
      - Contributing: contributing.md
