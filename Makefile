GO      ?= go
PREFIX  ?= /usr/local
VERSION ?= $(shell git describe --tags --always 2>/dev/null || echo dev)

# wasmtime needs a C compiler. Without one, the binary has wazero alone.
ifndef CGO_ENABLED
CGO_ENABLED := $(if $(shell command -v "$$($(GO) env CC | cut -d' ' -f1)" 2>/dev/null),1,0)
endif
export CGO_ENABLED

PLUGINS := $(patsubst plugins/%/connector.yaml,bin/plugins/%.wasm,$(wildcard plugins/*/connector.yaml))
# Folders count too, so that removing a file also rebuilds.
sources  = $(shell find $(1) -name testdata -prune -o \( -type d -o -name '*.go' ! -name '*_test.go' -o -name connector.yaml \) -print)
GUEST   := go.mod $(call sources,abi sdk internal plugins/internal)

TOOLS    := .cache/tools
LINT     := $(TOOLS)/golangci-lint@v2.15.0
RUFF     := .cache/readers/bin/ruff
BUF      := $(TOOLS)/buf@v1.75.0
GEN_GO   := $(TOOLS)/protoc-gen-go@v1.36.12
GEN_GRPC := $(TOOLS)/protoc-gen-go-grpc@v1.6.2
$(LINT):     PACKAGE := github.com/golangci/golangci-lint/v2/cmd/golangci-lint
$(BUF):      PACKAGE := github.com/bufbuild/buf/cmd/buf
$(GEN_GO):   PACKAGE := google.golang.org/protobuf/cmd/protoc-gen-go
$(GEN_GRPC): PACKAGE := google.golang.org/grpc/cmd/protoc-gen-go-grpc

WITH_POSTGRES := SINKHOST_PG_BIN=$$(scripts/postgres.sh) && export SINKHOST_PG_BIN &&
WITH_TOOLCHAINS := export PATH="$(CURDIR)/.cache/rust/bin:$(CURDIR)/.cache/c/bin:$$PATH" &&

.PHONY: build binary toolchains env demo test test-short chaos soak bench lint lint-go lint-others generate install dist clean

build: binary $(PLUGINS)

# Go itself knows whether the binary is up to date.
binary:
	@$(if $(filter 0,$(CGO_ENABLED)),echo "No C compiler or CGO_ENABLED=0: building for the wazero engine only.")
	$(GO) build -ldflags "-X main.version=$(VERSION)" -o bin/sinkhost ./cmd/sinkhost

.SECONDEXPANSION:
bin/plugins/%.wasm: $(GUEST) $$(call sources,plugins/%) | binary
	@mkdir -p $(@D)
	bin/sinkhost plugin build plugins/$* -o $@

toolchains:
	scripts/rust.sh
	scripts/c.sh

# For eval "$(make -s env)".
env:
	@printf 'export PATH=%s:"$$PATH"\n' "'"'$(CURDIR)/.cache/rust/bin:$(CURDIR)/.cache/c/bin'"'"

# DEMO=-stay keeps it running, for a look at the console.
demo: build
	@$(WITH_POSTGRES) $(GO) run ./examples/demo $(DEMO)

# Tests build the modules that they run, which Go's cache of test results cannot see. The longest
# package goes first, or it would end up running alone. Packages of one run share what they build. make lint vets them.
test: toolchains
	for server in kafka mariadb redis opensearch cassandra s3 readers iceberg nats influxdb registry flink chromium promtool systemd; do scripts/$$server.sh || exit; done
	$(WITH_POSTGRES) $(WITH_TOOLCHAINS) SINKHOST_TEST_RUN=$$$$-$$(date +%s) $(GO) test -vet=off -count=1 -timeout 25m ./test/pipelines ./...

test-short:
	$(GO) test -count=1 -short ./...

KILLS ?= 1000
SEED  ?= 1
chaos:
	$(WITH_POSTGRES) CI=true $(GO) test -count=1 -timeout 0 -v ./test/chaos -run TestRandomKills -kills $(KILLS) -seed $(SEED)

MINUTES ?= 20
soak:
	$(WITH_POSTGRES) CI=true $(GO) test -count=1 -timeout 0 -v ./test/soak -run TestSoak -minutes $(MINUTES) -seed $(SEED)

# For example: make bench BENCH="-only upsert -engines wasmtime"
bench:
	@$(WITH_POSTGRES) $(GO) run ./test/bench $(BENCH)

# Side by side, since the other languages' tools spend much of their time on downloads.
lint:
	$(MAKE) -j2 lint-go lint-others

# With -trimpath, the guests' packages are compiled once for the linter and for the modules.
lint-go: $(LINT)
	$(LINT)/golangci-lint run --build-tags faults,profile ./...
	GOOS=wasip1 GOARCH=wasm CGO_ENABLED=0 GOFLAGS="$$GOFLAGS -trimpath" $(LINT)/golangci-lint run --tests=false \
		./sdk ./sdk/httpclient ./plugins/... ./test/connectors/... ./host/kit/scaffolds/go
	CGO_ENABLED=0 $(GO) build -o /dev/null ./...
	$(GO) mod tidy -diff
	$(GO) run ./internal/propertydocs -check

lint-others: toolchains
	scripts/shellcheck.sh
	$(WITH_TOOLCHAINS) MAKEFLAGS= scripts/rust-lint.sh
	$(WITH_TOOLCHAINS) scripts/c-lint.sh
	scripts/readers.sh
	@if [ -x $(RUFF) ]; then $(RUFF) check . && $(RUFF) format --check .; else echo "Without ruff, the Python scripts are not linted."; fi
	scripts/java-lint.sh
	scripts/js-lint.sh

generate: $(BUF) $(GEN_GO) $(GEN_GRPC)
	cd proto && PATH="$(CURDIR)/$(GEN_GO):$(CURDIR)/$(GEN_GRPC):$$PATH" ../$(BUF)/buf generate
	$(GO) run ./internal/propertydocs

$(TOOLS)/%:
	GOBIN="$(CURDIR)/$@.partial" $(GO) install $(PACKAGE)@$(lastword $(subst @, ,$@))
	mv $@.partial $@

install: TO = $(DESTDIR)$(PREFIX)
install: build
	install -d "$(TO)"/bin "$(TO)"/lib/sinkhost/plugins "$(TO)"/share/sinkhost
	install -d "$(TO)"/share/bash-completion/completions "$(TO)"/share/zsh/site-functions "$(TO)"/share/fish/vendor_completions.d
	install -m 755 bin/sinkhost "$(TO)"/bin/
	install -m 644 $(PLUGINS) "$(TO)"/lib/sinkhost/plugins/
	install -m 644 deploy/* "$(TO)"/share/sinkhost/
	bin/sinkhost completion bash > "$(TO)"/share/bash-completion/completions/sinkhost
	bin/sinkhost completion zsh > "$(TO)"/share/zsh/site-functions/_sinkhost
	bin/sinkhost completion fish > "$(TO)"/share/fish/vendor_completions.d/sinkhost.fish

dist: NAME = sinkhost-$(VERSION)-$(shell $(GO) env GOOS)-$(shell $(GO) env GOARCH)
dist:
	rm -rf dist/$(NAME)
	$(MAKE) install DESTDIR= PREFIX=dist/$(NAME)
	scripts/dist.sh $(NAME)

clean:
	rm -rf bin dist .cache/built .cache/compiled
