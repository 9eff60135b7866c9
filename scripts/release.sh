#!/usr/bin/env bash
# Builds release archives of the commit at HEAD, and their checksums. The same commit and
# tags give the same bytes. It needs Go, git, GNU tar, gzip and zip.
set -euo pipefail

readonly all=(linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64)

usage() {
	echo "usage: $0 [-o DIR] [TARGET...]"
	echo "DIR is dist by default. The targets are ${all[*]}; by default, all."
}

fail() {
	echo "release: $*" >&2
	exit 1
}

root=$(git -C "$(dirname "$0")" rev-parse --show-toplevel)
out=$root/dist
targets=()
while (($#)); do
	if [[ $1 == -h || $1 == --help ]]; then
		usage
		exit
	elif [[ $1 == -o && $# -gt 1 ]]; then
		out=$2
		shift
	elif printf '%s\n' "${all[@]}" | grep -qxF -- "$1"; then
		targets+=("$1")
	else
		echo "release: \"$1\" is not a target" >&2
		usage >&2
		exit 2
	fi
	shift
done
((${#targets[@]})) || targets=("${all[@]}")

[[ $(tar --version) == *GNU* ]] || fail "tar is not GNU tar; put that first on PATH"
[[ ${targets[*]} != *windows* ]] || command -v zip >/dev/null || fail "the archives for Windows need zip; install it"
[[ -z $(git -C "$root" status --porcelain) ]] || echo "release: changes that are not committed are left out" >&2

mkdir -p -- "$out"
out=$(cd -- "$out" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
umask 022

# In a clone of its own, Go finds the tag and no stray file.
git clone --quiet --no-checkout --config core.autocrlf=false "$root" "$work/source"
cd "$work/source"
git -c advice.detachedHead=false checkout --quiet "$(git -C "$root" rev-parse HEAD)"
committed=$(git log -1 --format=%ct)

# Nothing that this machine has set may change the result.
GOTOOLCHAIN=go$(awk '$1 == "go" { print $2 }' go.mod)
export GOTOOLCHAIN CGO_ENABLED=0 GOFLAGS=-mod=readonly GOWORK=off GOAMD64=v1 GOARM64=v8.0 GOFIPS140=off LC_ALL=C TZ=UTC
unset GOEXPERIMENT GZIP TAR_OPTIONS ZIPOPT

# Copies the licences of what is linked into the binary, which ask to go with it.
copy_licences() {
	local module folder
	{
		echo "go $(go env GOROOT)"
		go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/bulkhead | sort -u
	} | while read -r module folder; do
		mkdir -p "$1/$module"
		find "$folder/" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'notice*' -o -iname 'copying*' \) \
			-exec install -m 644 -t "$1/$module" {} +
	done
}

# Prints the name of the archive that it has written.
release() {
	export GOOS=${1%/*} GOARCH=${1#*/}
	local stage=$work/stage binary version name
	binary=$stage/bulkhead$(go env GOEXE)
	go build -trimpath -buildvcs=true -gcflags=all=-dwarf=false -ldflags='-s -w' -o "$binary" ./cmd/bulkhead
	version=$(go version -m "$binary" | awk '$1 == "mod" { print $3 }')
	name=bulkhead_${version#v}_${GOOS}_$GOARCH

	cp -R README.md docs deploy examples "$stage/"
	cp -R internal/cli/completion "$stage/completions"
	find . -maxdepth 1 -name 'LICEN[CS]E*' -exec cp {} "$stage/" \;
	copy_licences "$stage/licences"
	find "$stage" -exec touch -h -d "@$committed" {} +
	mv "$stage" "$work/$name"

	cd "$work"
	if [[ $GOOS == windows ]]; then
		find "$name" | sort | zip -q -X -9 -@ "$name.zip"
		name+=.zip
	else
		tar --format=gnu --sort=name --owner=0 --group=0 --numeric-owner -c "$name" | gzip -n -9 >"$name.tar.gz"
		name+=.tar.gz
	fi
	mv "$name" "$out/"
	echo "$name"
}

for target in $(printf '%s\n' "${targets[@]}" | sort -u); do
	echo "building $target" >&2
	(release "$target") >>"$work/archives"
done

# Archives of this version from an earlier run, for other targets, are listed too.
cd "$out"
first=$(head -n 1 "$work/archives")
sha256sum "${first%_*_*}"_* | tee SHA256SUMS
