site_name: contreason
site_description: A model that you correct by telling it a rule
strict: true
use_directory_urls: false

theme:
  name: material
  font: false
  features: [navigation.sections, navigation.top, content.code.copy]
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default }
    - { media: "(prefers-color-scheme: dark)", scheme: slate }

hooks: [tools/mkdocs_fences.py]
validation: { anchors: warn, omitted_files: warn }
markdown_extensions: [pymdownx.highlight, pymdownx.superfences, { toc: { permalink: true } }]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            filters: ["!^_"]
            heading_level: 3
            members_order: source
            show_labels: false
            separate_signature: true
            docstring_section_style: list

nav:
  - Home: index.md
  - tutorial.md
  - Decide with a table:
      - tables.md
      - decisions.md
      - teaching.md
      - new-data.md
      - induction.md
      - functions.md
      - sklearn.md
  - Reason with knowledge:
      - defaults.md
      - definitions.md
      - fitting.md
      - counting.md
      - graphs.md
      - stories.md
      - curricula.md
  - Learn concepts from images:
      - own-data.md
      - continual.md
      - large-programs.md
      - shortcuts.md
      - sweeps.md
  - Bring your own code:
      - own-code.md
      - circuits.md
      - from-ltntorch.md
      - from-problog.md
  - Reference:
      - language.md
      - semantics.md
      - command-line.md
      - python.md
      - api.md
      - results.md
      - limits.md
      - runs.md
      - glossary.md
      - architecture.md
