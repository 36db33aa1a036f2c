#!/usr/bin/env bash
# ONNX Runtime, for the examples, and in an environment of its own that lacks gossiplearn.
set -euo pipefail

python -m pip install --quiet onnxruntime
bare="$(python -c 'import sys; print(sys.prefix)')/onnxruntime-alone"
python -m venv "$bare"
"$bare/bin/python" -m pip install --quiet onnxruntime
