# The console's checks. They need Node.js and npm, which building does not.

.PHONY: console-tools lint-console test-console bench-console

lint: lint-console
# Without npm the browser tests skip, and say what they need.
test: $(if $(shell command -v npm),console-tools)

console-tools: web/_tools/node_modules/.package-lock.json

web/_tools/node_modules/.package-lock.json: web/_tools/package-lock.json
	cd web/_tools && npm ci --ignore-scripts --no-audit --no-fund

# web/_tools/check --write also formats the scripts.
lint-console: console-tools
	web/_tools/check

# Each browser test at each width, in each theme, by mouse and by keyboard.
test-console: console-tools
	go test -count 1 -tags long -timeout 60m -v ./integration/console

# 200 remote nodes and 2,000 resources. It needs a quiet machine.
bench-console: console-tools
	go test -tags long ./integration/scale -run '^$$' -bench Console -benchtime 1x -timeout 30m -v
