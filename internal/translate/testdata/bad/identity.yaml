{name: Shop, origins: http://a}
---
{name: ../etc, origins: http://a}
---
{template: t, name: a, from: u, domains: a.test}
---
{name: idle, domains: a.test}
---
name: hosts
origins: http://a
domains:
  - https://a.test/
  - a.test:8080
  - a.test, b.test
  - .a.test
  - "a.*.test"
  - a.test
  - A.TEST.
  - {}
