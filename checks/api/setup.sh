#!/usr/bin/env bash
# Installs what the API's checks need.
set -euo pipefail

python -m pip install --quiet schemathesis
