#!/bin/sh
# Not even a purge deletes /var/lib/sluice, or files that the operator made.
set -eu
root=${DPKG_ROOT:-}
if [ "$1" = purge ]; then
  rm -f "$root/etc/sluice/password" "$root/etc/systemd/system/multi-user.target.wants/sluice.target"
  rm -rf "$root/etc/systemd/system/sluice.target.wants"
fi
if [ "$1" != upgrade ] && [ -d "$root/run/systemd/system" ]; then
  systemctl daemon-reload
fi
