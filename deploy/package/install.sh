#!/bin/sh
# Usage: install.sh BINARIES PREFIX DIRECTORY, from the top of the repository, after make build.
# Fills DIRECTORY with everything that belongs in PREFIX.
set -eu
umask 022
binaries=$1 prefix=$2 to=$3

zsh=site-functions
[ "$prefix" != /usr ] || zsh=vendor-completions
mkdir -p "$to/bin" "$to/lib/systemd/system" "$to/lib/sysusers.d" "$to/share/sluice" "$to/share/doc/sluice" \
  "$to/share/bash-completion/completions" "$to/share/zsh/$zsh" "$to/share/fish/vendor_completions.d"

for program in sluice shardd; do
  install -m 755 "$binaries/$program" "$to/bin"
  "bin/$program" completion bash >"$to/share/bash-completion/completions/$program"
  "bin/$program" completion zsh >"$to/share/zsh/$zsh/_$program"
  "bin/$program" completion fish >"$to/share/fish/vendor_completions.d/$program.fish"
done
for unit in deploy/systemd/*.service deploy/systemd/*.socket deploy/systemd/*.target; do
  sed -E "s#^(ExecStart=|ExecReload=\+|Documentation=file:)/usr#\1$prefix#" "$unit" >"$to/lib/systemd/system/${unit##*/}"
done
install -m 644 deploy/systemd/sysusers.conf "$to/lib/sysusers.d/sluice.conf"
install -m 755 deploy/package/reload.sh "$to/share/sluice/reload"
install -m 755 deploy/package/setup.sh "$to/share/sluice/setup"
install -m 644 deploy/systemd/sluice.env deploy/monitoring/* "$to/share/sluice"
install -m 644 docs/*.md "$to/share/doc/sluice"
