site_name: labctl
site_dir: build/site
# So that the site also opens from a disk, with no server.
use_directory_urls: false
theme:
  name: mkdocs
  highlightjs: false
hooks: [docs/tools/site_links.py]
exclude_docs: |
  *.py
  __pycache__/
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - Contents: index.md
  - Getting started:
      - Overview: overview.md
      - tutorial.md
      - gui.md
      - real-bench.md
      - first-day.md
      - troubleshooting.md
      - glossary.md
  - Doing the work:
      - Preparing a bench: prepare.md
      - calibration.md
      - experiments.md
      - inputs.md
      - attacks.md
      - certificates.md
      - ensembles.md
      - sweeps.md
      - importing.md
      - records.md
      - watchdog.md
      - python.md
      - new-methods.md
  - Reference:
      - Commands: commands.md
      - Python names: api.md
      - bench-file.md
      - formats.md
      - physics.md
      - simulator.md
      - results.md
      - citations.md
  - Changing labctl:
      - drivers.md
      - code-map.md
