ENGINE := internal/quickjs/engine/embedded/quickjs.wasm
NODE_MODULES := ts-extension/node_modules/.package-lock.json
NPM := npm --prefix ts-extension
NPM_BIN := ts-extension/node_modules/.bin
GOLANGCI_LINT ?= go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
RUFF ?= ruff
MYPY ?= mypy
SHELLCHECK ?= shellcheck
GO_TEST_FLAGS ?=
IMAGE ?= plimsoll/sandbox

.PHONY: build demo test test-go test-ts lint generate check-generated fuzz bench clean
.PHONY: docker-images test-engine stop-test-engine

## build: the programs, with the engine embedded, in bin/
build: $(ENGINE)
	CGO_ENABLED=0 go build -trimpath -tags embedengine -o bin/ ./cmd/plimsoll ./cmd/plimsolld

## docker-images: the Docker provider's image, on the base image BASE if that is set
docker-images:
	docker/build-image.sh --tag $(IMAGE) $(if $(BASE),--build-arg BASE=$(BASE)) $(DOCKER_BUILD_FLAGS)

## test-engine: a private Docker engine with the image; use it with `export $(make -s test-engine)`
test-engine:
	@docker/test-engine.sh start

stop-test-engine:
	@docker/test-engine.sh stop

## demo: start a daemon and drive executeCode
demo: build $(NODE_MODULES)
	$(NPM) run --silent demo

## test: every test that this machine can run
test: test-go test-ts
ifeq ($(DOCKER_HOST),)
	@echo
	@echo 'SKIPPED: the Docker and gVisor suites, because DOCKER_HOST is not set.'
	@echo 'To run them, as root: export $$(make -s test-engine) && make test    (see docs/images.md)'
endif

test-go: build $(NODE_MODULES) internal/openapi/testdata/node_modules/.package-lock.json
	go test -tags embedengine $(GO_TEST_FLAGS) ./...

test-ts: build $(NODE_MODULES)
	$(NPM) test

## lint: the linters and type checkers
lint: $(ENGINE) $(NODE_MODULES)
	$(GOLANGCI_LINT) run
	$(NPM_BIN)/buf lint
	$(NPM_BIN)/buf format --diff --exit-code
	$(NPM) run --silent lint
	$(NPM) run --silent typecheck
	$(NPM_BIN)/tsc -p guest/wasm
	$(NPM_BIN)/tsc -p guest/node
	$(RUFF) check --no-cache guest/python
	$(RUFF) format --no-cache --check guest/python
	cd guest/python && $(MYPY) --strict --cache-dir /dev/null .
	$(SHELLCHECK) .ci/run docker/*.sh
	GOOS=darwin go build ./...
	GOOS=windows go build ./...

## generate: the code from proto/, and docs/settings.md
generate: $(NODE_MODULES)
	$(NPM_BIN)/buf generate
	go run ./internal/tools/settingsdoc > docs/settings.md

check-generated: generate
	go mod tidy -diff
	@changed=$$(git status --porcelain -- gen ts-extension/src/gen docs/settings.md); \
	test -z "$$changed" || { echo "run make generate and commit:"; echo "$$changed"; exit 1; }

## fuzz: each fuzz target for FUZZ_TIME
FUZZ_TIME ?= 10s
fuzz: $(ENGINE)
	@git grep -oE '^func Fuzz\w+' -- '*_test.go' | sed 's/:func / /' | while read -r file target; do \
		go test -tags embedengine -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZ_TIME) "./$$(dirname $$file)" || exit 1; \
	done

## bench: the figures of docs/performance.md
bench: build bench/peers/node_modules/.package-lock.json
	go run -tags embedengine ./bench $(BENCH)

clean:
	rm -rf bin ts-extension/dist $(dir $(ENGINE))

$(ENGINE): internal/quickjs/engine/engine.go
	@echo "fetching the QuickJS engine with npm, unless it is in your cache"
	@mkdir -p $(@D)
	@engine=$$(go run ./internal/tools/engine) && cp "$$engine" $@

%/node_modules/.package-lock.json: %/package-lock.json
	npm --prefix $* ci --ignore-scripts --no-audit --no-fund
