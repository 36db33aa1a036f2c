#!/usr/bin/env bash
# Installs the fuzzer.
set -euo pipefail

python -m pip install --quiet atheris
