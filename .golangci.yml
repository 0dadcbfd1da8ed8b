version: "2"
linters:
  default: standard
  enable: [errorlint, gocritic, misspell, nolintlint, revive, unconvert, unparam]
  settings:
    misspell:
      ignore-rules: [cancelled, cancelling, behaviour, labelled, modelled]
    revive:
      rules:
        - name: context-as-argument
          arguments: [{allowTypesBefore: "*testing.T,*testing.B,testing.TB"}]
        - name: error-return
        - name: error-strings
        - name: exported
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: superfluous-else
        - name: var-naming
  exclusions:
    presets: [std-error-handling]
    rules:
      # There T(a*b) keeps the compiler from fusing the product.
      - {path: "^backends/(generic|internal/resize)/", linters: [unconvert]}
      # Examples end as the programs that people copy them into do.
      - {path: example_test\.go$, text: exitAfterDefer}
formatters:
  enable: [gofmt]
run:
  allow-parallel-runners: true
