name: origins-serve-the-rest
domains: a.test
origins: http://a
routes: {paths: /ping, respond: {body: pong}}
---
name: groups-serve-only-routes
origin_groups: {web: {origins: http://a}}
routes: {paths: /api/*}
---
name: lone-group
origin_groups: {web: {origins: http://a}}
---
name: https-only
origins: http://a
routes: {protocols: https}
---
name: one-domain-https-only
domains: [a.test, b.test]
origins: http://a
routes: {domains: a.test, protocols: https}
