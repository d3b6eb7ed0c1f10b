# Builds this study's book and publishes it with GitHub Pages. Once, in the repository's settings:
#   Pages: set the source to "GitHub Actions".
#   Variables for Actions: set TASTEBOOK_URL to the git URL that you installed tastebook from, with @TAG to pin it.
# The data files must be in the repository, or fetched by a step that you add.
# Only the html folder is published. Do not upload the rest: estimates.npz holds every judgement.
name: Publish the book

on:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read
  pages: write
  id-token: write

concurrency:
  group: pages

jobs:
  publish:
    runs-on: ubuntu-latest
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: pip install "git+${TASTEBOOK_URL:?Set the repository variable TASTEBOOK_URL}"
        env:
          TASTEBOOK_URL: ${{ vars.TASTEBOOK_URL }}
      - run: tastebook build study.yml
      - uses: actions/upload-pages-artifact@v5
        with:
          path: _build/report/html
      - id: deploy
        uses: actions/deploy-pages@v5
