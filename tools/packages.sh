#!/bin/sh
# packages.sh NAME... [--optional NAME...]: installs the Debian packages that are missing.
set -eu

if ! command -v apt-get >/dev/null; then
    echo "This system has no apt. Install its equivalents of these Debian packages: $*" >&2
    exit 0
fi

required=
optional=
is_optional=false
for name in "$@"; do
    if [ "$name" = --optional ]; then
        is_optional=true
    elif [ "$(dpkg-query -W -f '${db:Status-Status}' "$name" 2>/dev/null)" != installed ]; then
        if $is_optional; then optional="$optional $name"; else required="$required $name"; fi
    fi
done
[ -n "$required$optional" ] || exit 0

apt() {
    set -- env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120 "$@"
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

echo "installing$required$optional"
# One unreachable source need not matter: if it does, the installation says so.
apt update || true
[ -z "$required" ] || apt install -y --no-install-recommends $required
for name in $optional; do
    apt install -y --no-install-recommends "$name" || echo "going on without $name" >&2
done
