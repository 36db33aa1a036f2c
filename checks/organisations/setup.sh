#!/usr/bin/env bash
# Installs what makes NAT and slow links. The checks run as root, for their network namespaces.
set -euo pipefail

packages=(curl iproute2 nftables vde-switch vde-wirefilter)
dpkg --status "${packages[@]}" >/dev/null 2>&1 && exit
apt-get -o DPkg::Lock::Timeout=600 -qq update
apt-get -o DPkg::Lock::Timeout=600 -qq install --no-install-recommends "${packages[@]}"
