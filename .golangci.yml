version: "2"

run:
  build-tags: [external]

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - forbidigo
    - gocritic
    - gocyclo
    - intrange
    - misspell
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    gocyclo:
      min-complexity: 30
    misspell:
      ignore-rules: [cancelled]
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: context-as-argument
        - name: error-naming
        - name: error-return
        - name: exported
          arguments: [disableStutteringCheck]
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: superfluous-else
        - name: unreachable-code
        - name: var-naming
    depguard: # the layers of docs/architecture.md
      rules:
        leaves:
          files: ["**/wire/auth/*.go", "**/wire/resp/*.go", "**/wire/transport/*.go", "**/router/slot/*.go", "!$test"]
          list-mode: lax
          deny: [{pkg: sluice/}]
        link:
          files: ["**/wire/link/*.go", "**/wire/buffer/*.go", "!$test"]
          list-mode: lax
          deny: [{pkg: sluice/}]
          allow: [sluice/wire/auth, sluice/wire/resp]
        eventloop:
          files: ["**/wire/eventloop/*.go", "!$test"]
          list-mode: lax
          deny: [{pkg: sluice/}]
          allow: [sluice/wire/buffer, sluice/wire/transport]
        command-table:
          files: ["**/router/command/*.go", "**/router/acl/*.go", "!$test"]
          list-mode: lax
          deny: [{pkg: sluice/}]
          allow: [sluice/router/command, sluice/router/slot, sluice/wire/auth, sluice/wire/resp]
        topology:
          files: ["**/router/topology/**", "!$test"]
          list-mode: lax
          deny: [{pkg: sluice/}]
          allow: [sluice/router/slot, sluice/router/topology]
        upstream:
          files: ["**/proxy/upstream/*.go", "!$test"]
          list-mode: lax
          deny: [{pkg: sluice/}]
          allow: [sluice/wire/auth, sluice/wire/resp, sluice/wire/link, sluice/wire/transport, sluice/wire/buffer, sluice/router/slot, sluice/router/command, sluice/router/acl]
        proxy-caches:
          files: ["**/proxy/pubsub/*.go", "**/proxy/scriptcache/*.go", "!$test"]
          list-mode: lax
          deny: [{pkg: sluice/}]
          allow: [sluice/wire/auth, sluice/wire/resp, sluice/wire/link, sluice/wire/transport, sluice/wire/buffer, sluice/router/slot, sluice/router/command, sluice/router/acl, sluice/proxy/upstream]
        proxy-client:
          files: ["**/proxy/client/**", "!$test"]
          list-mode: lax
          deny: [{pkg: sluice/}]
          allow: [sluice/wire/auth, sluice/wire/resp, sluice/wire/link, sluice/wire/transport, sluice/wire/buffer, sluice/router/slot, sluice/router/command, sluice/router/acl, sluice/proxy/]
        proxy-wiring:
          files: ["**/proxy/*.go", "!$test"]
          list-mode: lax
          deny: [{pkg: sluice/}]
          allow: [sluice/proxy/, sluice/router/, sluice/wire/]
        data-and-engine:
          files: ["**/shardd/store/**", "**/shardd/wait/**", "**/shardd/record/**", "**/shardd/command/**", "**/shardd/script/**", "**/shardd/rdb/**", "**/shardd/engine/**", "**/shardd/queues/**", "!$test"]
          list-mode: lax
          deny: [{pkg: sluice/}]
          allow: [sluice/wire/auth, sluice/wire/resp, sluice/wire/link, sluice/wire/transport, sluice/wire/buffer, sluice/router/slot, sluice/router/command, sluice/router/acl, sluice/shardd/store, sluice/shardd/wait, sluice/shardd/record, sluice/shardd/command, sluice/shardd/script, sluice/shardd/rdb, sluice/shardd/queues]
        session-and-journal:
          files: ["**/shardd/session/*.go", "**/shardd/journal/*.go", "**/shardd/stream/*.go", "!$test"]
          list-mode: lax
          deny: [{pkg: sluice/}]
          allow: [sluice/wire/auth, sluice/wire/resp, sluice/wire/link, sluice/wire/transport, sluice/wire/buffer, sluice/router/slot, sluice/router/command, sluice/router/acl, sluice/shardd/record]
        record-streams:
          files: ["**/shardd/migration/*.go", "**/shardd/replication/*.go", "!$test"]
          list-mode: lax
          deny: [{pkg: sluice/}]
          allow: [sluice/wire/auth, sluice/wire/resp, sluice/wire/link, sluice/wire/transport, sluice/wire/buffer, sluice/router/slot, sluice/router/command, sluice/router/acl, sluice/shardd/record, sluice/shardd/stream]
        node:
          files: ["**/shardd/node/*.go", "!$test"]
          list-mode: lax
          deny: [{pkg: sluice/}]
          allow: [sluice/wire/auth, sluice/wire/resp, sluice/wire/link, sluice/wire/transport, sluice/wire/buffer, sluice/router/slot, sluice/router/command, sluice/router/acl, sluice/router/topology, sluice/shardd/]
        shard-wiring:
          files: ["**/shardd/*.go", "!**/cmd/**", "!$test"]
          list-mode: lax
          deny: [{pkg: sluice/}]
          allow: [sluice/router/, sluice/shardd/, sluice/wire/]
        no-io: # only the adapters and the wiring reach the system
          files: ["**/wire/**", "**/router/**", "**/proxy/*/**", "**/shardd/*/**", "!**/wire/eventloop/**", "!**/router/topology/**", "!**/shardd/journal/**", "!$test"]
          list-mode: lax
          deny: [{pkg: crypto/rand}, {pkg: golang.org/x/sys/unix}, {pkg: net}, {pkg: os}, {pkg: syscall}]
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^time\.(Now|Since|Until|Sleep|After|AfterFunc|NewTimer|NewTicker|Tick)$
          msg: state machines read the time from a transport.Clock
  exclusions:
    presets: [std-error-handling]
    rules:
      - linters: [forbidigo] # the adapters, the wiring and tests
        path: ^(cmd/|e2e/|wire/eventloop/|router/topology/|shardd/journal/|(proxy|shardd)/[^/]+$)|_test\.go$

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
