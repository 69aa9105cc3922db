# The site's one configuration file. `matboard build` writes the pages, puts the boards at the head of `nav`, and then
# calls MkDocs. Keep it plain YAML with no plugin but search, so that Zensical can build the same tree.
site_name: Matboard
site_description: Leaderboards for machine learning in materials science.

theme:
  name: material
  font: false # nothing loads from another host
  logo: assets/logo.svg
  favicon: assets/logo.svg
  features: [navigation.tabs, navigation.sections, content.code.copy] # navigation.instant would leave the charts blank
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      primary: custom
      accent: custom
      toggle: {icon: material/weather-night, name: Switch to the dark theme}
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      primary: custom
      accent: custom
      toggle: {icon: material/weather-sunny, name: Switch to the light theme}

markdown_extensions:
  - tables
  - pymdownx.superfences
  - toc: {permalink: false}

nav:
  - Contribute: docs/contributing.md
  - Manual:
      - For visitors:
          - Reading a board: docs/ranks.md
          - Findings: docs/findings.md
          - Verification: docs/verification.md
      - For contributors:
          - From a notebook: docs/notebooks.md
          - Compare for a paper: docs/comparing.md
          - Generated crystals: docs/generation.md
          - Matbench, JARVIS and PhononDB: docs/field.md
          - Perov-5: docs/perov5.md
          - Interatomic potentials: docs/potentials.md
          - Discovery: docs/discovery.md
          - Agents and DFT: docs/agents.md
      - For maintainers and authors:
          - Maintaining a board: docs/maintaining.md
          - A board of your own: docs/own-board.md
          - Write a task kind: docs/task-kinds.md
      - Reference:
          - Formats and limits: docs/formats.md
          - Commands and API: docs/reference.md
          - What has not been run: docs/untried.md
          - Performance: docs/performance.md
          - Architecture: docs/architecture.md
