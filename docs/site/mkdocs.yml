# build.py gathers the pages in build/site-pages, and then runs MkDocs on this file.
site_name: dispatchplan
docs_dir: ../../build/site-pages
site_dir: ../../build/site
use_directory_urls: false
strict: true
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
not_in_nav: /source/
exclude_docs: "!/source/.github/"
theme:
  name: material
  font: false
  features: [navigation.sections, navigation.footer, content.code.copy, search.highlight]
plugins:
  - search:
      separator: '[\s\-,:.()`]+'
markdown_extensions:
  - pymdownx.superfences
  - toc: {permalink: true}
nav:
  - Overview: README.md
  - Learn:
      - docs/call.md
      - docs/targets.md
      - docs/first-plan.md
      - docs/large-grids.md
      - docs/kernels.md
      - docs/language-model.md
      - docs/engines.md
      - docs/own-planner.md
  - Adopt:
      - docs/vendoring.md
      - docs/migration.md
      - docs/tool.md
  - Look up:
      - docs/reference.md
      - API reference: reference/annotated.html
      - docs/errors.md
      - docs/devices.md
      - docs/layouts.md
      - docs/elementwise.md
      - docs/reductions.md
      - docs/gather.md
      - docs/gemm.md
      - docs/gemm-choice.md
      - docs/chunked.md
      - docs/split-choice.md
  - Check:
      - docs/guarantees.md
      - docs/runtimes.md
      - docs/proof.md
      - docs/performance.md
      - docs/architecture.md
      - CHANGELOG.md
