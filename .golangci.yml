version: "2"
run:
  build-tags: [embedengine, outside, compat, cgroup2]
linters:
  default: standard
  enable: [copyloopvar, errorlint, gocritic, intrange, misspell, nilerr, noctx, nolintlint, revive, unconvert, usestdlibvars, wastedassign]
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    staticcheck:
      dot-import-whitelist: [github.com/plimsoll-sandbox/plimsoll/internal/dev/testkit]
  exclusions:
    presets: [std-error-handling] # A deferred Close, or a print, has no one to report to.
    rules:
      # Tests read better with Must and JS unqualified.
      - { path: _test\.go, linters: [revive], text: dot-imports }
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/plimsoll-sandbox/plimsoll]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
