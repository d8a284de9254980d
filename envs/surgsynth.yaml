channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      # Snakemake builds from a copy of this file in .snakemake/conda.
      - -r ../../envs/requirements.txt
