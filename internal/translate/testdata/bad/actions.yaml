name: a
origins: http://a
actions:
  no good: {code: x}
  empty: {code: " "}
  settings: {code: x, on_error: fial, hooks: [request, origin]}
  never: {code: x, hooks: []}
  experiment:
    code: x
    versions:
      - {name: default, header: A, value: 1, code: x}
      - {name: b, code: x}
      - {name: b, header: "X-Canary: 1", code: x}
      - {header: B, code: x}
      - {header: b, value: 1, code: x}
      - {header: C, value: "a\nb"}
kv: {"": a}
secrets: {key: ""}
rule_sets:
  site:
    - then: [{action: experimnet}, {action: experiment}, {action: experiment}]
---
name: b
origins: http://a
rule_sets: {site: {then: {action: guard.js}}}
