# Where "make run" keeps its state, and the port that it picks on making it.
STATE ?= .state
PORT ?=
# Where its watchers keep their keys: outside the state, in a directory for each ledger.
WATCHERS ?= .watchers

# The packages that run goroutines of their own, and the tests that load them.
CONCURRENT := ./body/... ./ledger ./watcher/... ./cmd/acceptance

export CGO_ENABLED := 0

.PHONY: bench build run test fuzz torture race lint e2e soak dist

build:
	go build -o bin/ ./cmd/verax...

# The shell becomes the body, so $$ is the body's id and signals reach it directly.
# The watchers start at its first beat and end with it. Since the watchdog does not
# outlive the body here, it forgets its last watch: the time between two runs is no silence.
run: build
	@test -f "$(STATE)/verax.env" || bin/verax init --local "$(STATE)" $(if $(PORT),--port "$(PORT)") >/dev/null
	@test -z "$(PORT)" || grep -Eq '^VERAX_BIND=.*:$(PORT)([^0-9]|$$)' "$(STATE)/verax.env" || \
		{ echo "$(STATE) was made for another port: leave PORT out, or name a new STATE" >&2; exit 2; }
	@bin/verax connect "$(STATE)"
	@umask 077 && mkdir -p "$(WATCHERS)"
	@keys="$(WATCHERS)/$$(cksum <"$(STATE)/public/body.vkey" | cut -d ' ' -f 1)"; \
	alive() { kill -0 "$$1" 2>/dev/null; }; \
	beat() { cat "$(STATE)/public/heartbeat.json" 2>/dev/null; }; \
	started() { grep -qs "\"pid\":$$$$}" "$(STATE)/starts.jsonl" && test "$$(beat)" != "$$old"; }; \
	beside() { "$$@" & while alive $$$$; do alive $$! || return; sleep 0.2; done; kill $$! 2>/dev/null; }; \
	old=$$(beat); \
	( until started; do alive $$$$ || exit; sleep 0.1; done; \
	  rm -f "$$keys/watchdog/state.json"; \
	  beside bin/verax witness "$(STATE)" --key-dir "$$keys/witness" & \
	  beside bin/verax-watchdog "$(STATE)" --key-dir "$$keys/watchdog" ) & \
	exec bin/verax serve --env-file "$(STATE)/verax.env"

# A release: see docs/releasing.md. The shell reads these, so any path will do.
DIST ?= dist
export RELEASE_KEY VERSION TARGETS DIST
dist:
	@go run ./deploy/dist -key "$$RELEASE_KEY" -version "$$VERSION" -targets "$$TARGETS" -out "$$DIST"

test:
	go test ./...

# Every crash point and all the damage, of which "make test" tries a sample.
torture:
	for part in 1 2 3 4 5 6; do go test -count=1 -timeout 1h -v ./body/torture -run 'Fault|Harmless' -part $$part || exit; done
	go test -count=1 -timeout 1h -v ./cmd/acceptance -run 'TestTorture' -kills 200

# Go fuzzes one function at a time. An input that fails is left in the package's testdata.
FUZZTIME ?= 10s
fuzz:
	@for dir in $$(go list -f '{{.Dir}}' ./...); do \
		for name in $$(grep -hso '^func Fuzz[A-Za-z0-9]*' "$$dir"/*_test.go | cut -c 6-); do \
			echo "$$name"; go test "$$dir" -run '^$$' -fuzz "^$$name\$$" -fuzztime $(FUZZTIME) || exit; \
		done; \
	done

# Takes 10 to 12 minutes, on a machine that does nothing else.
bench:
	go test -run '^$$' -bench . -skip Fleet -benchtime 1x -timeout 30m ./cmd/bench

# The race detector needs a C compiler.
race:
	CGO_ENABLED=1 go test -race $(CONCURRENT)

lint: bin/golangci-lint
	bin/golangci-lint run --allow-parallel-runners
	go vet -tags e2e ./...
	go vet -tags manual ./cmd/internal/cli
	GOOS=darwin go vet -tags e2e ./...
	GOOS=windows go vet -tags e2e ./...

e2e: cmd/e2e/testdata/node_modules/.package-lock.json bin/litewitness
	.ci/install-packages
	PATH="$(CURDIR)/bin:$$PATH" .ci/with-postgres go test -tags e2e -count=1 -timeout 30m ./cmd/e2e ./watcher/watchtower ./watcher/watchtower/alert ./watcher/watchtower/store

# Linux only. A run under five minutes does not judge memory.
SOAK ?= 10m
soak: cmd/e2e/testdata/node_modules/.package-lock.json
	go test -tags e2e -count=1 -timeout 0 -v ./cmd/e2e -run '^TestSoak$$' -soak $(SOAK)

# The stock witness, and witnessctl beside it.
bin/litewitness: .ci/litewitness/go.mod .ci/litewitness/go.sum
	go -C .ci/litewitness build -o ../../bin/ tool
	@touch $@

bin/golangci-lint: .ci/lint/go.mod .ci/lint/go.sum
	go -C .ci/lint build -o ../../$@ github.com/golangci/golangci-lint/v2/cmd/golangci-lint
	@touch $@

cmd/e2e/testdata/node_modules/.package-lock.json: cmd/e2e/testdata/package.json cmd/e2e/testdata/package-lock.json
	npm ci --engine-strict --prefix cmd/e2e/testdata --ignore-scripts
