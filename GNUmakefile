GOLANGCI_LINT ?= golangci-lint
PREFIX ?= /usr/local
BINARY = bin/drover
DIST = dist
PLATFORMS = linux/arm64 darwin/arm64 windows/amd64

# NVML's header marks calls as deprecated that its Go bindings still wrap.
export CGO_CFLAGS ?= -O2 -g -Wno-deprecated-declarations

# Empty if nothing has changed since the last build, so that `sudo make install` then needs no Go.
stale = $(shell test -x $(BINARY) && find . -type f -newer $(BINARY) -not -path './.git/*' -not -path './$(DIST)/*' -print -quit || echo missing)

.PHONY: build install package cross $(PLATFORMS) test lint generate docs demo bench chaos churn fuzz race

build:
	go build -trimpath -o $(BINARY) .

install: $(if $(stale),build)
	DESTDIR="$(DESTDIR)" packaging/install $(BINARY) "$(PREFIX)"

package: build
	@packaging/package $(BINARY) "$(DIST)"

# Without cgo an agent has no GPU support. For macOS and Windows the binary is the CLI alone.
cross: $(PLATFORMS)
$(PLATFORMS):
	CGO_ENABLED=0 GOOS=$(@D) GOARCH=$(@F) go build -trimpath -o "$(DIST)/$(@D)_$(@F)/" .

test:
	go test -timeout 15m ./...

lint:
	go vet ./...
	$(GOLANGCI_LINT) run ./...

# Writes the encoders of jobs, plans and rules, and the simulator's decoder, from their types.
generate:
	go generate ./...

# Writes the references from the tables of commands and routes.
docs:
	go test ./command ./agent/httpapi -run Reference -rewrite

demo: build
	@scripts/demo $(BINARY)

# One package at a time, so that none is measured beside another.
bench:
	go test -p 1 -timeout 30m -run '^$$' -bench . -benchmem ./...

# docs/faults.md describes these four. SEED=0 picks a seed.
FAULTS ?= 200
SEED ?= 0
CHURN ?= 20m
FUZZ ?= 30s

chaos:
	go test ./e2e -count 1 -v -timeout 60m -run '^TestChaos$$' -chaos-faults $(FAULTS) -chaos-seed $(SEED)

churn:
	go test ./e2e -count 1 -v -timeout 0 -run '^TestChurn' -churn $(CHURN)

fuzz:
	@scripts/fuzz $(FUZZ)

race:
	go test -race -p 1 -timeout 60m ./...
