site_name: manyview
use_directory_urls: false
theme:
  name: mkdocs
  highlightjs: false # it would be fetched from another site
validation:
  anchors: warn
  omitted_files: warn
nav:
  - Start: index.md
  - Tasks:
      - Classify: classify.md
      - Predict a number: numbers.md
      - Predict survival: survival.md
      - From files to a validated model: validate.md
      - Cluster: cluster.md
      - Your files: files.md
      - Text, pictures and one wide table: text.md
      - AnnData and MuData: scverse.md
      - Uncertainty: uncertainty.md
  - Papers:
      - Methods: methods.md
      - Comparing methods: comparing.md
      - Results: results.md
      - The GTMC-HOA paper: gtmc.md
      - The IMC paper: imc.md
  - Scale: scale.md
  - Reference: reference.md
  - Changelog: changelog.md
  - Contributing: contributing.md
