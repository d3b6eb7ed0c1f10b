# From the root of a clone: conda env create -f environment.yml && conda activate tastebook
name: tastebook
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pip
  - pip:
      - -c constraints.txt
      - .
