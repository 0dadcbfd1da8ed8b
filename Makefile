# opkit needs only Go to build and test. The targets that compare it with other
# libraries also need Python 3, and install what they use under .venv-*.

GO     ?= go
PREFIX ?= $(HOME)/.local
GOARCH := $(shell $(GO) env GOARCH)

vector_amd64 := avx2 avx512
vector_arm64 := neon
programs = ./cmd/opsctl $(addprefix ./cmd/opkit-backend-,generic $(vector_$(1)))
build    = CGO_ENABLED=0 $(GO) build

.PHONY: build examples demo test fuzz parity conformance conformance-paddle conformance-tokenizer conformance-torch bench-tokenizer soak generate install dist clean

build:
	$(build) -o bin/ $(call programs,$(GOARCH))

examples: build
	cd examples && $(build) -o ../bin/ ./...

demo: build
	cd examples && $(build) -o ../bin/ ./demo
	bin/demo

test:
	$(GO) test -timeout 30m ./...
	cd examples && $(GO) test ./...

FUZZTIME ?= 30s
fuzz:
	grep -r --include='*_test.go' '^func Fuzz' * | \
		sed -E 's|^(.*)/[^/]*:func ([A-Za-z]+).*|\1 \2|' | while read -r folder target; do \
		$(GO) test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 200x "./$$folder" || exit; \
	done

# SEED, COUNT and PYTHON are optional: see docs/paddle.md.
parity: build
	GO='$(GO)' sh internal/check/parity/run.sh

# Checks the ONNX standard's cases, seeded random nodes and real models, and rewrites the tables in docs/onnx.md.
# SEED and COUNT choose the nodes. FETCH is a regexp for the models to put in the folder MODELS: FETCH=. adds other/.
oracle := onnx/internal/conformance/oracle
zoo    := onnx/internal/conformance/zoo
export ORT_DISABLE_TELEMETRY := 1
MODELS ?= $(CURDIR)/.models
FETCH  ?= ^[^/]*$$

.venv-onnx/installed: $(oracle)/requirements.txt $(zoo)/requirements.txt
	python3 -m venv .venv-onnx
	.venv-onnx/bin/pip install --quiet --no-compile $(addprefix --requirement ,$^)
	touch $@

conformance: build .venv-onnx/installed conformance-paddle
	rm -rf .venv-onnx/nodes
	.venv-onnx/bin/python -B $(oracle)/write_cases.py .venv-onnx/nodes $(if $(SEED),--seed $(SEED)) $(if $(COUNT),--count $(COUNT))
	.venv-onnx/bin/python $(zoo)/fetch.py '$(MODELS)' --only '$(FETCH)'
	$(GO) test -count=1 -timeout 1h -v ./onnx/internal/conformance -backends '$(CURDIR)/bin' -docs '$(CURDIR)/docs/onnx.md' \
		-random '$(CURDIR)/.venv-onnx/nodes' -models '$(abspath $(MODELS))' \
		-suites "$$(.venv-onnx/bin/python -c 'import onnx; print(onnx.__path__[0])')/backend/test/data"
	$(MAKE) conformance-tokenizer conformance-torch

# Compare the package tokenizer with Python's tokenizers: see docs/tokenizer.md. TOKENIZERS lists other models, with commas.
reference = -python '$(CURDIR)/.venv-onnx/bin/python' $(if $(TOKENIZERS),-models '$(TOKENIZERS)')

conformance-tokenizer: .venv-onnx/installed
	$(GO) test -count=1 -v -run Live ./tokenizer $(reference) $(if $(SEED),-script=--seed=$(SEED))

bench-tokenizer: .venv-onnx/installed
	$(GO) test -run '^$$' -bench AgainstTheReference -cpu 1 ./tokenizer $(reference)

# Has the PyTorch example pass the kit and run MiniLM, with this checkout's Python module.
conformance-torch: .venv-onnx/installed
	grep -vF '[' .ci/requirements.txt >.venv-onnx/constraints.txt # which may have no extras
	.venv-onnx/bin/pip install --quiet --no-compile --constraint .venv-onnx/constraints.txt grpcio grpcio-health-checking ml_dtypes protobuf
	.venv-onnx/bin/python $(zoo)/fetch.py '$(MODELS)' --only '^minilm$$'
	PATH='$(CURDIR)/.venv-onnx/bin':"$$PATH" $(GO) test -C examples -count=1 -v ./backend-torch -minilm '$(abspath $(MODELS))/minilm'

# Has Paddle save programs, and checks them against its own outputs.
paddle_zoo := paddle/internal/conformance/zoo

.venv-paddle/installed: internal/check/parity/oracle/requirements.txt
	python3 -m venv .venv-paddle
	.venv-paddle/bin/pip install --quiet --no-compile --requirement $<
	touch $@

conformance-paddle: build .venv-paddle/installed
	rm -rf .venv-paddle/programs
	.venv-paddle/bin/python $(paddle_zoo)/export.py .venv-paddle/programs
	$(GO) test -count=1 ./paddle/internal/conformance -backends '$(CURDIR)/bin' -programs '$(CURDIR)/.venv-paddle/programs'

# The second run has one caller, so that its slowest calls show stalls, not queueing. The last tries new
# versions and rolls them back.
soak: build
	bin/opsctl soak --chaos --faults 1000 --duration 1h --callers 32 --freeze-timeout 500ms
	bin/opsctl soak --chaos --faults 120 --duration 1h --callers 1 --freeze-timeout 500ms
	bin/opsctl soak --model --deadline 2s --chaos --faults 30 --duration 1h --callers 24
	bin/opsctl soak --chaos --trial 300 --faults 24 --duration 1h

# PYTHON names an environment that already has the peers. To time a part, and leave the docs as they
# are, give ROWS, a regexp, and REPORT: table (of ops), models, serving, loading or paddle.
PYTHON ?= $(CURDIR)/.venv-peers/bin/python
REPORT ?= table
peers  := $(if $(filter file,$(origin PYTHON)),.venv-peers/installed)

.venv-peers/installed: bench/requirements.txt $(zoo)/requirements.txt
	python3 -m venv .venv-peers
	.venv-peers/bin/pip install --requirement $<
	touch $@

bench: build $(peers)
	cd bench && $(build) -o ../bin/ . ./p2p
ifeq ($(if $(ROWS),$(REPORT),paddle),paddle)
	'$(PYTHON)' $(paddle_zoo)/export.py '$(MODELS)/paddle' --only ^networks/ --full-size
endif
ifeq ($(filter table paddle,$(if $(ROWS),$(REPORT))),)
	'$(PYTHON)' $(zoo)/fetch.py '$(MODELS)'
endif
	bin/bench -python '$(PYTHON)' -plugins bin -models '$(MODELS)' $(if $(ROWS),-rows '$(ROWS)' $(REPORT),-docs docs)
ifndef ROWS
	bin/p2p -python '$(PYTHON)'
endif

# The protocol's Go code has a step of its own: see CONTRIBUTING.md.
generate:
	$(GO) generate ./...

# Backends go beside opsctl, which finds them there from any directory. Built
# without -trimpath, it also knows this checkout, for new-backend.
install: build
	install -d '$(DESTDIR)$(PREFIX)/bin'
	install -m 755 $(subst ./cmd/,bin/,$(call programs,$(GOARCH))) '$(DESTDIR)$(PREFIX)/bin'

platforms := linux-amd64 linux-arm64 darwin-amd64 darwin-arm64 windows-amd64 windows-arm64
os   = $(word 1,$(subst -, ,$*))
arch = $(word 2,$(subst -, ,$*))

dist: $(addprefix archive-,$(platforms))
	cd dist && { sha256sum opkit-* 2>/dev/null || shasum -a 256 opkit-*; } > SHA256SUMS

archive-%:
	rm -rf dist/opkit-$*
	GOOS=$(os) GOARCH=$(arch) $(build) -trimpath -o dist/opkit-$*/ $(call programs,$(arch))
	cp README.md LICENSE dist/opkit-$*/
	chmod -R go-w dist/opkit-$*
	tar -C dist -czf dist/opkit-$*.tar.gz opkit-$*
	rm -r dist/opkit-$*

clean:
	rm -rf bin dist
