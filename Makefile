VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
PREFIX  ?= /usr/local
ARCHES  ?= amd64 arm64

# Each other set of flags compiles every library once more, so there are only these and -race.
export CGO_ENABLED = 0
# The profile guides only our own packages, so the libraries are still compiled once.
BUILD = go build -trimpath -gcflags 'sluice/...="-pgoprofile=$(CURDIR)/cmd/hot.pgo"' -ldflags '-X main.version=$(VERSION)'
TEST  = go test -trimpath -vet=off -count 1

# Property tests draw the same cases each time. RAPID_SEED=0 draws new ones.
export RAPID_SEED ?= 1

# The race detector needs a C compiler. RACE=0 leaves it out of `make test`.
RACE ?= $(shell command -v $$(go env CC) >/dev/null && echo 1)

.PHONY: build run test test-race test-external test-libraries simulate lint bench docs install package clean

# bin/sluice and bin/shardd
build:
	$(BUILD) -o bin/ ./cmd/sluice ./cmd/shardd

# A cluster on this machine. Pass flags as in: make run ARGS='--shards 4'
run: build
	exec bin/sluice up $(ARGS)

# Needs only Go.
test:
	$(TEST) ./...
	$(if $(filter 1,$(RACE)),$(MAKE) --no-print-directory test-race)

# The unit tests of all but the data types, Lua and the RDB codec, which start no goroutine; and a few tests
# of the real programs, which the race detector slows down several times.
RACE_TEST = CGO_ENABLED=1 SLUICE_RACE=1 $(subst -trimpath,-race,$(TEST))
RACE_E2E  = TestSluice|TestEachStyleWhileShardsCrash/Lua|TestBackupOfARunningCluster|TestMovedWaitersNoticeNothing|TestWritesDuringTheCopyArrive
test-race:
	$(RACE_TEST) $$(go list ./cmd/... ./proxy/... ./router/... ./shardd/... ./wire/... | grep -Ev 'shardd/(store|script|rdb)')
	$(RACE_TEST) -run '$(RACE_E2E)' ./e2e/scenario ./e2e/crash ./e2e/cluster

# Only the tests behind the build tag, which need redis-server 7.4, etcd, promtool, dpkg and systemd-analyze on PATH.
EXTERNAL = $(filter-out $(LIBRARIES:=/%),$(shell grep -rl --include='*_test.go' '^//go:build external' .))
test-external:
	$(TEST) -tags external -run "^($$(sed -n 's/^func \(Test[A-Za-z0-9_]*\).*/\1/p' $(EXTERNAL) | paste -sd'|'))$$" $(sort $(dir $(EXTERNAL)))

# Real queue libraries, clients and tools. Needs redis-cli 7.4, redis-benchmark and node on PATH,
# and what e2e/frameworks/install needs.
LIBRARIES = ./e2e/frameworks ./e2e/clients
test-libraries:
	$(TEST) -tags external $(LIBRARIES)

# New seeds in the simulator. Replay one with: make simulate ARGS='-seed 7 -trace'
simulate:
	go run -trimpath ./e2e/simulation/simulate $(ARGS)

lint:
	go vet -trimpath -tags external ./...
	GOFLAGS="$$(go env GOFLAGS) -trimpath" golangci-lint run

bench: build
	SLUICE_BIN=bin go run -trimpath ./e2e/bench $(ARGS)

# Writes docs/commands.md from the command table.
docs:
	$(TEST) ./router/command -run TestCommandsPage -update

# The programs, shell completions, systemd units and the manual.
install: override PREFIX := $(patsubst ~/%,$(HOME)/%,$(PREFIX))
install: build
	deploy/package/install.sh bin '$(PREFIX)' '$(DESTDIR)$(PREFIX)'

# A .deb and a tarball in dist/, for each of ARCHES.
package: $(ARCHES:%=package-%)

package-%: build
	mkdir -p .cache/$* && cp bin/sluice bin/shardd .cache/$* # saves the linking for this machine's kind
	GOOS=linux GOARCH=$* $(BUILD) -o .cache/$*/ ./cmd/sluice ./cmd/shardd
	deploy/package/build.sh .cache/$* '$(VERSION)' $*

clean:
	rm -rf bin dist .cache
