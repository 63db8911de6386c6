version: "2"

run:
  allow-parallel-runners: true

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bidichk
    - copyloopvar
    - dupl
    - durationcheck
    - errname
    - errorlint
    - gocheckcompilerdirectives
    - gocognit
    - gocritic
    - intrange
    - makezero
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - revive
    - testifylint
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    gocognit:
      min-complexity: 30
    govet:
      enable: [nilness, unusedwrite]
    nolintlint:
      require-explanation: true
      require-specific: true
    testifylint:
      disable:
        - float-compare # equal bits are one of the library's promises
        - require-error # a table of bad inputs should report every row
  exclusions:
    presets:
      - std-error-handling # Close, Flush and printing
    rules:
      # The epoch's benchmark is timed against the hand-written passes of this package, and the 1-bit example trains with them.
      - linters: [staticcheck]
        text: examples/gnn" is deprecated

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/skiff/skiff]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
