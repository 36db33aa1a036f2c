#!/usr/bin/env bash
# Installs what the deployment checks need. Run it as root on Debian 12, with Docker running and
# micromamba on the path. Whatever is there already is left alone.
set -euo pipefail
cd "$(dirname "$0")"

tools="${XDG_CACHE_HOME:-$HOME/.cache}/gossiplearn/deploy-tools"
scratch=$(mktemp -d)
trap 'rm -rf --one-file-system "$scratch"' EXIT

need() { # need COMMAND PACKAGE
    type -P "$1" >/dev/null && return
    apt-get -o DPkg::Lock::Timeout=600 -qq update
    apt-get -o DPkg::Lock::Timeout=600 -qq install --no-install-recommends "$2"
}

# One small Debian holds the programs of all three stand-ins.
build_base() {
    docker image inspect gossiplearn-stand-in >/dev/null 2>&1 && return
    need debootstrap debootstrap
    local suite mirror root="$scratch/root"
    suite=$(. /etc/os-release && echo "$VERSION_CODENAME")
    # shellcheck disable=SC2016
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' "Release: $suite" | sort -u)
    debootstrap --variant=minbase --include=ca-certificates "$suite" "$root" "${mirror%%$'\n'*}" >/dev/null
    # pip in a build must trust whatever this machine trusts.
    cp /etc/ssl/certs/ca-certificates.crt "$root/etc/ssl/host.pem"
    python3 -m pip config list | sed -nE "s/^[^=]*\.(index-url)='(.*)'$/\1 = \2/p" | tail -1 |
        cat <(printf '[global]\ncert = /etc/ssl/host.pem\n') - >"$root/etc/pip.conf"
    rm -r "$root"/{var/cache/apt,var/lib/apt/lists,usr/share/{doc,locale,man}}/*
    tar -C "$root" -c . | docker import - gossiplearn-stand-in
}

provide() { # provide STAGE IMAGE: the real image if it can be had, or else our stand-in
    docker image inspect "$2" >/dev/null 2>&1 && return
    docker pull --quiet "$2" && return
    echo "Building a stand-in for $2"
    build_base
    docker build --quiet --target "$1" --tag "$2" - <stand-ins.Dockerfile
}

need curl curl
need openssl openssl
need kill procps
need systemd-analyze systemd
[ -x "$tools/bin/kube-apiserver" ] ||
    micromamba create --quiet --yes --prefix "$tools" --override-channels --channel conda-forge \
        'docker-compose=2' kubernetes-server kubernetes-client etcd

provide python "$(sed -n 's/^FROM //p' ../../Dockerfile | tail -1)"
provide prometheus "$(grep -o 'prom/prometheus:.*' ../../docker-compose.yml)"
provide grafana "$(grep -o 'grafana/grafana:.*' ../../docker-compose.yml)"
