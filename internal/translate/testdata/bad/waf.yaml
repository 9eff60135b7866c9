name: words
domains: a.test
origins: http://10.0.0.1
waf:
  mode: Prevention
  on_error: continue
  reputation: allow
  bots: {bad: deny}
  managed: {do: allow}
  redirect: sorry
  block_response: {status: 302, content_type: text/html}
  rules:
    - {do: js_challenge}
    - {name: "1", do: log}
    - {rate: {limit: 5}, do: allow}
    - {do: log, status: 429}
    - {do: block, redirect: /sorry}
    - {do: block, enabled: false, when: {field: pth, equals: /}}
---
name: nowhere
domains: a.test
origins: http://10.0.0.1
routes: {paths: /a, waf: {reputation: redirect}}
waf: {rules: {do: log}}
---
name: idle
domains: a.test
origins: http://10.0.0.1
waf: true
