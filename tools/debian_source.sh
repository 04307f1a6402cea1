#!/bin/sh
# debian_source.sh PACKAGE FOLDER: unpacks the upstream source of a Debian package, from the
# system's own mirror. It leaves apt's settings and lists alone.
set -eu
mkdir -p "$2"
folder=$(realpath "$2")
work=$(dirname "$folder")/apt
mkdir -p "$work/lists/partial"
cd "$work"
apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) main' 'Label: Debian' |
    sort -u >sources.list
own="-qq -o Dir::Etc::SourceList=$work/sources.list -o Dir::Etc::SourceParts=/nonexistent
    -o Dir::State::Lists=$work/lists -o Dir::Cache=$work -o APT::Sandbox::User=$(id -un)"
apt-get $own update
apt-get $own source --download-only "$1"
tar -x -f "$1"_*.orig.tar.*[!c] -C "$folder" --strip-components=1
