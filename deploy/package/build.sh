#!/bin/sh
# Usage: build.sh BINARIES VERSION ARCH, from the top of the repository, after make build.
# Writes a .deb and a tarball to dist/.
set -eu
umask 022
binaries=$1 arch=$3 dist=$PWD/dist

# A package's version must start with a digit, and rise from build to build.
case $2 in
  v[0-9]*.* | [0-9]*.*) version=${2#v} ;;
  *) version=0.0.0+$(git rev-list --count HEAD 2>/dev/null || echo 0).$2 ;;
esac
version=$(echo "$version" | sed -E 's/-(alpha|beta|rc)/~\1/; s/[^A-Za-z0-9.~]/+/g')
name=sluice_${version}_$arch

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
deploy/package/install.sh "$binaries" /usr "$stage/usr"
deploy/package/install.sh "$binaries" /usr/local "$stage/$name"
cp deploy/package/* "$stage"
mkdir -p "$dist"

cd "$stage"
tar --owner=0 --group=0 --numeric-owner -czf "$dist/$name.tar.gz" "$name"
echo "created tarball: $dist/$name.tar.gz"
ARCH=$arch VERSION=$version CGO_ENABLED=0 go run -trimpath github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0 package --target "$dist/$name.deb"
