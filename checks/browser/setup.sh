#!/usr/bin/env bash
# Installs what the browser checks need. Playwright drives Debian's Chromium, and fetches none.
set -euo pipefail

python -m pip install --quiet playwright
command -v chromium >/dev/null && exit
apt-get -o DPkg::Lock::Timeout=600 -qq update
apt-get -o DPkg::Lock::Timeout=600 -qq install --no-install-recommends chromium
