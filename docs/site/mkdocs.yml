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
  - Launch:
      - docs/installing.md
      - docs/call.md
      - docs/testing.md
      - docs/plans.md
      - docs/kernels.md
      - docs/running.md
      - docs/own-planner.md
  - Models:
      - docs/model.md
      - docs/attention.md
      - docs/engines.md
      - docs/matmul.md
      - docs/rows.md
      - docs/gather.md
      - docs/chunked.md
      - docs/memory.md
  - Look up:
      - docs/errors.md
      - docs/devices.md
      - docs/tool.md
      - docs/guarantees.md
      - docs/words.md
      - API reference: reference/annotated.html
      - CHANGELOG.md
  - Contribute:
      - docs/contributing.md
      - tests/README.md
      - tests/runtimes/README.md
      - tests/proof/README.md
      - bench/README.md
      - bench/gemm/README.md
      - bench/splits/README.md
