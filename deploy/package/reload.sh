#!/bin/sh
# Usage: reload DIRECTORY PID, as root. It is the units' ExecReload.
# A unit's credentials are immutable while it runs, and only root reads the secrets in DIRECTORY.
# So this copies them to the unit's runtime directory, where the process looks first, and sends SIGHUP.
set -eu
umask 077
owner=$(stat -c %u "$RUNTIME_DIRECTORY") group=$(stat -c %g "$RUNTIME_DIRECTORY")

for name in password key.pem; do
  [ "$name" = password ] || [ -e "$1/$name" ] || continue
  # Root only opens the source. The unit's user writes, so a symlink that it has made gains it nothing.
  setpriv --reuid="$owner" --regid="$group" --clear-groups \
    sh -c 'cat >"$0.new" && mv -fT "$0.new" "$0"' "$RUNTIME_DIRECTORY/$name" <"$1/$name"
done
kill -HUP "$2"
