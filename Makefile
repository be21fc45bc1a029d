export CGO_ENABLED ?= 0

.PHONY: build test lint

build:
	go build -o bin/systole ./cmd/systole

test:
	go test ./...

lint:
	go vet -tags long ./...
	golangci-lint run
