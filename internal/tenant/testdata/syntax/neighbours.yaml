name: first
---
name: open-bracket
domains: [a.test
origins: http://a
---
name: open-quote
domains: "a.test
origins: http://a
---
name: wildcard
domains:
  - *.example.com
---
name: tab
routes:
	- paths: /
---
name: no-space
domains:a.test
origins: http://a
---
name: indent
  domains: a.test
---
{"name": "one"}
{"name": "two"}
---
name: last
