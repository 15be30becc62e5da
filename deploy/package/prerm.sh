#!/bin/sh
# An upgrade leaves the units running. A removal stops them.
set -eu
if [ "$1" = remove ] && [ -d "${DPKG_ROOT:-}/run/systemd/system" ]; then
  # For the target alone, systemctl would not wait for the others.
  systemctl stop sluice.target 'sluice-*' 'shardd@*'
fi
