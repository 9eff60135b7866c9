domains: a.test
---
name: named
---
domains: b.test
