# Paths start from the directory that build.sh fills.
name: sluice
arch: ${ARCH}
version: ${VERSION}
version_schema: none
section: database
maintainer: Sluice maintainers <sluice@localhost>
description: |-
  Redis-protocol server for job queues that outgrow one Redis
  A proxy routes each command, blocking ones included, to the shard that owns its key.
depends:
  - systemd | systemd-standalone-sysusers | systemd-sysusers
suggests: [redis-tools, etcd-server]
contents:
  - {src: usr, dst: /usr, type: tree}
  - {src: usr/share/sluice/sluice.env, dst: /etc/sluice/sluice.env, type: config|noreplace}
scripts:
  postinstall: setup.sh
  preremove: prerm.sh
  postremove: postrm.sh
