GOLANGCI_LINT ?= golangci-lint

# NVML's header marks calls as deprecated that its Go bindings still wrap.
export CGO_CFLAGS ?= -O2 -g -Wno-deprecated-declarations

.PHONY: build test lint demo bench

build:
	go build -trimpath -o bin/drover .

test:
	go test -timeout 15m ./...

lint:
	go vet ./...
	$(GOLANGCI_LINT) run ./...

demo: build
	@scripts/demo bin/drover

# One package at a time, so that none is measured beside another.
bench:
	go test -p 1 -timeout 30m -run '^$$' -bench . -benchmem ./...
