GOLANGCI_LINT ?= golangci-lint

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
