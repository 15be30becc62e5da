#!/bin/sh
# Prepares a machine for the systemd units: the user, the settings and a password.
# It keeps what is there, and starts and restarts nothing. It is also the .deb's postinst.
set -eu
root=${DPKG_ROOT:-}
etc=$root/etc/sluice

systemd-sysusers ${root:+"--root=$root"} sluice.conf
mkdir -p -m 755 "$etc"
if [ ! -e "$etc/sluice.env" ] && [ -z "${DPKG_MAINTSCRIPT_NAME:-}" ]; then
  install -m 644 "$(dirname "$0")/sluice.env" "$etc"
fi
# The target starts whichever units are enabled. With Also= in those, disabling one would disable it.
systemctl --quiet --root="${root:-/}" enable sluice.target
if [ -d "$root/run/systemd/system" ]; then
  systemctl daemon-reload
fi

if [ -e "$etc/password" ]; then
  echo "To switch running Sluice units to this release: systemctl restart sluice.target"
  exit
fi
(umask 077 && head -c 24 /dev/urandom | base64 | tr +/ xy >"$etc/password")
cat <<END
Sluice's password is in /etc/sluice/password. To run a cluster on this machine:
  systemctl enable --now shardd@1 shardd@2
  sluice init
  systemctl enable --now sluice-proxy
END
