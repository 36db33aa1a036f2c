#!/usr/bin/env bash
# Installs what the fault checks need. They run as root, for their network namespace and tmpfs.
set -euo pipefail

packages=(iproute2 nftables libfaketime)
dpkg --status "${packages[@]}" >/dev/null 2>&1 && exit
apt-get -o DPkg::Lock::Timeout=600 -qq update
apt-get -o DPkg::Lock::Timeout=600 -qq install --no-install-recommends "${packages[@]}"
