# From the root of a clone: conda env create -f environment.yml && conda activate tastebook
name: tastebook
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pip
  - pip:
      # constraints.txt is left out, since some of its versions have no wheel on some platforms.
      # pip takes the newest versions that pyproject.toml allows and that have one here.
      - --prefer-binary
      - .
