#!/usr/bin/env bash
# Installs a CPU build of PyTorch in .venv-torch, for the version of Python that runs the checks.
set -euo pipefail
cd "$(dirname "$0")/../.."

version=$(python -c 'import sys; print("%d.%d" % sys.version_info[:2])')
[ -d .venv-torch ] || micromamba create --yes --quiet --prefix "$PWD/.venv-torch" \
    --channel conda-forge "python=$version" pytorch-cpu pip
.venv-torch/bin/python -m pip install --quiet --no-compile --editable .
