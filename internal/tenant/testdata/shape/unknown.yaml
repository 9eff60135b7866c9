name: a
domain: a.test
---
Name: b
---
name: c
originGroups: {}
---
name: d
timeout: 5s
---
name: e
origins: [{url: "http://a", colour: blue}]
---
"\e[2Jname": f
