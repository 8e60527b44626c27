version: "2"

run:
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - misspell
    - modernize
    - nolintlint
    - unconvert
    - unparam
    - usetesting
  exclusions:
    presets:
      - std-error-handling
  settings:
    misspell:
      ignore-rules: [cancelled]
    # Imports run one way; docs/architecture.md draws the order.
    depguard:
      rules:
        model:
          files: ["**/internal/model/*.go", "!$test"]
          list-mode: lax
          allow: [drover/internal/pack]
          deny:
            - { pkg: drover/, desc: the model is the bottom layer }
        constraint:
          files: ["**/internal/constraint/*.go", "**/namespace/*.go", "!$test"]
          deny:
            - { pkg: drover/acl, desc: it is a higher layer }
            - { pkg: drover/nodepool, desc: namespaces know pools only by ID }
        domain:
          files: ["**/internal/constraint/*.go", "**/namespace/*.go", "**/acl/*.go", "**/nodepool/*.go", "**/ledger/*.go", "!$test"]
          deny:
            - { pkg: drover/internal/state, desc: the rules know nothing of storage }
        state:
          files: ["**/internal/**", "**/namespace/*.go", "**/acl/*.go", "**/nodepool/*.go", "**/ledger/*.go", "!$test"]
          deny:
            - { pkg: drover/scheduler, desc: it is a higher layer }
        core:
          files: ["**/internal/{model,constraint,state}/*.go", "**/{namespace,acl,nodepool,ledger,tenancy,scheduler}/*.go", "!$test"]
          deny:
            - { pkg: drover/agent, desc: it is a higher layer }
            - { pkg: drover/client, desc: servers and nodes share only model and wire }
            - { pkg: github.com/hashicorp/raft, desc: decisions are kept apart from consensus }
            - { pkg: net/http, desc: decisions are kept apart from HTTP }
            - { pkg: github.com/hashicorp/nomad, desc: jobs are compiled once into model.Job }
        server:
          files: ["**/agent/server/**", "!$test"]
          deny:
            - { pkg: drover/agent/httpapi, desc: it is a higher layer }
            - { pkg: drover/client, desc: servers and nodes share only model and wire }
        node:
          files: ["**/client/**", "**/drivers/**", "!$test"]
          deny:
            - { pkg: drover/agent, desc: a node imports nothing of the server }
            - { pkg: drover/scheduler, desc: a node imports nothing of the server }
            - { pkg: drover/internal/state, desc: a node imports nothing of the server }
            - { pkg: github.com/hashicorp/nomad, desc: jobs are compiled once into model.Job }

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [drover]
