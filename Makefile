GOLANGCI_LINT = go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0

# The race detector needs cgo. The product never does.
export CGO_ENABLED = $(if $(RACE),1,0)

.PHONY: build packages test lint simulate chaos pair-orders oracle twin fuzz bench bench-remotes bench-sbd soak
.PHONY: test-vm test-fencing test-fencing-vm test-databases test-ansible test-debian13 test-nfs test-control-plane
.PHONY: test-bundle-migration test-repositories

build:
	go build -o bin/systole ./cmd/systole

# With SIGNING_KEY=you@example.org, also signed apt and dnf repositories.
packages:
	packaging/build dist

# Whole clusters are tested one package at a time, so that they do not starve one another.
# The simulation has one goroutine, so the race detector would only slow it.
# No result is cached, since Go cannot see that a test builds the binary.
test:
	go test -count 1 $(if $(RACE),-race) $$(go list ./... | grep -v -e /integration -e /simulation)
	CGO_ENABLED=0 go test -count 1 -p 1 -timeout 25m ./agent/simulation ./integration/...

lint:
	go vet -tags long ./...
	$(GOLANGCI_LINT) run

SEEDS ?= 100000
simulate:
	go test -count 1 -tags long -timeout 0 -v ./agent/simulation -seeds $(SEEDS)

chaos:
	go test -count 1 -timeout 0 -v ./integration -run TestChaos -parallel 4 -chaos.faults 250 -chaos.sizes 2335

# Needs Debian's qemu-system-x86 and qemu-utils. QEMU_ACCEL=kvm is much faster, where it works.
test-vm:
	go test -count 1 -tags long -timeout 0 -v ./integration/packages -run VirtualMachines

# Needs Debian's postgresql, resource-agents-paf, mariadb-server, galera-4 and rsync.
test-databases:
	go test -count 1 -tags long -timeout 20m -v ./integration/clients -run 'Postgres|Galera'

# pcs 0.12, crmsh 5, migration from Pacemaker 3 and the recipes,
# on a Debian 13 that is made on first use. Needs Debian's debootstrap.
test-debian13:
	go test -count 1 -tags long -timeout 30m -v ./integration/clients -run Debian13

# These two make machines and images of Debian 12 and 13 on first use. They need Debian's debootstrap.
test-control-plane:
	go test -count 1 -tags long -timeout 60m -v ./integration/clients -run ControlPlane

test-bundle-migration:
	go test -count 1 -tags long -timeout 40m -v ./integration/clients -run BundlesGoOn

# The NFS recipe on Debian 12 and 13, in virtual machines. Needs what test-vm does, and Debian's nftables.
test-nfs:
	go test -count 1 -tags long -timeout 0 -v ./integration/clients -run TestTheNFSRecipe

# Watchdogs and shared disks through each fault, on controllers and remote nodes.
test-fencing:
	go test -count 1 -tags long -timeout 20m -parallel 4 -v ./integration/fencing

# Shared disks, softdog and fence_scsi in virtual machines. These two need what test-vm does, and Debian's tgt and nftables.
test-fencing-vm:
	go test -count 1 -tags long -timeout 0 -v ./integration/fencing/machines

bench-sbd:
	go test -tags long -timeout 0 -v -run '^$$' -benchtime 1x ./integration/fencing/machines -bench .

# Needs Debian's ansible-core and python3-apt.
test-ansible:
	go test -count 1 -tags long -timeout 20m -v ./integration/operator -run Ansible

# Needs Debian's debootstrap, gnupg, apt-utils, rpm, createrepo-c and dnf.
test-repositories:
	go test -count 1 -tags long -timeout 20m -v ./integration/packages -run Repositories

# Every order of three power losses, clean stops, splits and returns, on a real pair.
pair-orders:
	go test -count 1 -tags long -timeout 0 -v ./integration/membership -run TestEveryOrder

# Needs Debian's pacemaker and corosync; for the outages also postgresql, patroni, python3-etcd, etcd-server,
# nginx-light and keepalived. For example: make bench BENCH='Race/crash -nodes 16 -runs 3'
BENCH ?= 'RealSites|Outage|Race'
bench:
	go test -tags long -timeout 0 -run '^$$' -benchtime 1x ./integration/bench -bench $(BENCH)

soak:
	$(MAKE) bench BENCH=Soak

# Needs Debian's pacemaker-cli-utils. For example: make oracle CIBS=cibs ORACLE='-seed 2 -kinds lose,meta'
oracle:
	go test -count 1 -tags long -timeout 0 -v ./integration/oracle -run Mutations -cibs $(abspath $(CIBS)) $(ORACLE)

# Needs Debian's pacemaker and corosync. Its pacemaker-remote cannot be installed beside them, so it is only unpacked.
TWIN ?= -steps 2000 -lull 5s
twin:
	mkdir -p bin/twin && cd bin/twin && apt-get download pacemaker-remote && dpkg -x pacemaker-remote_*.deb .
	go test -count 1 -timeout 0 -v ./integration/twin -run Campaign -remoted $(abspath bin/twin/usr/sbin/pacemaker-remoted) $(TWIN)

# Runs every fuzz target, one after the other.
FUZZTIME ?= 10m
fuzz:
	@grep -rEo --include='*_test.go' '^func Fuzz\w+' . | while IFS=': ' read -r file _ target; do \
		go test -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 1x "$$(dirname "$$file")" || exit; \
	done

# 200 and 1,000 remote nodes, and an idle one's memory. It needs root and a quiet machine.
bench-remotes:
	go test -tags long ./integration/scale -run '^$$' -bench Remote -benchtime 1x -timeout 30m \
		-exec "unshare --net sh -c 'ip link set lo up && exec \"\$$@\"' sh"

include web/console.mk
