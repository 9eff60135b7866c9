kv: {weights: {a: 1, b: 2}}
---
kv: {countries: [de, fr]}
---
kv: {weights: {fil: weights.json}}
---
kv: {greeting: }
---
actions: [{name: a, file: a.js}]
---
actions: {a: "function handler(e) { return e }", b: {source: a.js}}
---
rule_sets: {site: [{action: a}]}
