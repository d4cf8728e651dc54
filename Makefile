# demo  trace a small MPI + OpenMP program and print its report
# test  run all tests
# test-matrix  run the MPI and OpenMP tests on newer runtimes, which it installs under target/
# install, deb, wheel  install under PREFIX, or build a package in target/packages
# test-packages  install each of those outside the checkout, and trace a program with it
# bench measure recording, analysis, export and the viewer; CASES=WORD picks some
# lint  check formatting, and run clippy, ruff, mypy, eslint and tsc with warnings denied
# setup install the Debian, Python and npm packages that the tests need; the other targets do so by themselves

DEMO_PACKAGES = gcc libc6-dev libopenmpi-dev openmpi-bin
TEST_PACKAGES = $(DEMO_PACKAGES) g++ gfortran clang libomp-dev libmpich-dev mpich python3-mpi4py \
	libpapi-dev libpfm4
TEST_PACKAGES += otf2-tools eztrace environment-modules python3-venv cmake pkg-config iproute2 valgrind chromium fonts-dejavu-core

TARGET = $(abspath $(or $(CARGO_TARGET_DIR),target))
WEFT = $(TARGET)/release/weft
PYTHON = $(TARGET)/python
READERS = crates/cli/tests/readers
VIEW = crates/view

# Lets the demo run as root, on few cores and without a network.
DEMO_ENV = OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_pml=ob1 \
	OMPI_MCA_btl=self,vader OMPI_MCA_oob_tcp_if_include=lo PMIX_MCA_ptl_tcp_if_include=lo \
	OMPI_MCA_mpi_yield_when_idle=1 OMP_NUM_THREADS=2 OMP_WAIT_POLICY=passive

.PHONY: build install deb wheel demo test test-matrix test-packages bench lint setup

build:
	cargo build --locked --release

PREFIX ?= /usr/local

install: build
	"$(WEFT)" install "$(DESTDIR)$(PREFIX)"

deb: build
	@scripts/package deb "$(WEFT)" "$(TARGET)/packages"

wheel: build
	@scripts/install-packages python3-wheel
	@PYTHON=/usr/bin/python3 scripts/package wheel "$(WEFT)" "$(TARGET)/packages"

test-packages: build
	@scripts/install-packages $(DEMO_PACKAGES) python3-venv python3-wheel
	$(DEMO_ENV) PYTHON=/usr/bin/python3 scripts/try-packages "$(WEFT)"

demo:
	@scripts/install-packages $(DEMO_PACKAGES)
	cargo build --locked --release
	rm -rf "$(TARGET)/demo" && mkdir "$(TARGET)/demo"
	mpicc.openmpi -g -O2 -fopenmp examples/plume.c -o "$(TARGET)/demo/plume" -lm
	cd "$(TARGET)/demo" && $(DEMO_ENV) "$(WEFT)" run --no-report -o trace -- \
		mpirun.openmpi --oversubscribe --bind-to none -n 2 ./plume
	"$(WEFT)" report "$(TARGET)/demo/trace"

test: setup
	cargo test --locked --workspace --no-fail-fast

MATRIX ?= $(TARGET)/matrix

test-matrix: setup
	@scripts/install-matrix "$(MATRIX)"
	WEFT_TEST_MATRIX="$(MATRIX)" WEFT_TEST_LIBOMP="$(MATRIX)/libomp/lib" \
		cargo test --locked --workspace --test e2e -- mpi:: openmp::

bench: setup
	@scripts/install-packages time
	cargo bench --locked -p weft-trace -p weft-convert \
		--bench overhead --bench analysis --bench export --bench view -- $(CASES)

ANNOTATIONS = crates/api/prefix/python crates/cli/tests/programs/apis/own_example.py

lint: setup
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	"$(PYTHON)/bin/ruff" format --no-cache --line-length 100 --check $(READERS) $(ANNOTATIONS)
	"$(PYTHON)/bin/ruff" check --no-cache --line-length 100 --select E,F,I,B,UP $(READERS) $(ANNOTATIONS)
	"$(PYTHON)/bin/mypy" --cache-dir "$(TARGET)/mypy" --ignore-missing-imports --follow-imports skip $(READERS)
	"$(PYTHON)/bin/mypy" --cache-dir "$(TARGET)/mypy" --strict $(ANNOTATIONS)
	cd $(VIEW) && npm run --silent lint

setup:
	@scripts/install-packages $(TEST_PACKAGES)
	@cmp -s $(READERS)/requirements.txt "$(PYTHON)/requirements.txt" || { \
		python3 -m venv "$(PYTHON)" && \
		"$(PYTHON)/bin/pip" install --quiet --no-compile -r $(READERS)/requirements.txt && \
		cp $(READERS)/requirements.txt "$(PYTHON)"; }
	@command -v npm >/dev/null || scripts/install-packages nodejs npm
	@cd $(VIEW) && { cmp -s package-lock.json node_modules/.installed || { \
		npm ci --silent --no-audit --no-fund --ignore-scripts && \
		cp package-lock.json node_modules/.installed; }; }
