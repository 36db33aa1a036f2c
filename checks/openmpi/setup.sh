#!/usr/bin/env bash
# Installs Debian's Open MPI. MPICH comes with the project's own environment.
set -euo pipefail

dpkg --status openmpi-bin >/dev/null 2>&1 && exit
apt-get -o DPkg::Lock::Timeout=600 -qq update
apt-get -o DPkg::Lock::Timeout=600 -qq install --no-install-recommends openmpi-bin
