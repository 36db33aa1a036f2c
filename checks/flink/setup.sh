#!/usr/bin/env bash
# Installs Java, and the project with Flink in .venv-flink: Flink holds numpy and pandas back.
set -euo pipefail
cd "$(dirname "$0")/../.."

packages=(iproute2)
command -v java >/dev/null || packages+=(default-jre-headless)
if ! dpkg --status "${packages[@]}" >/dev/null 2>&1; then
    apt-get -o DPkg::Lock::Timeout=600 -qq update
    apt-get -o DPkg::Lock::Timeout=600 -qq install --no-install-recommends "${packages[@]}"
fi
python -m venv .venv-flink
.venv-flink/bin/python -m pip install --quiet --no-compile --editable '.[flink]'
