name: shop
domains: a.test
origins: http://10.0.0.1
routes:
  - {paths: /off, waf: false}
  - {paths: /a, waf: {mode: DETECT, bots: false, rules: {do: redirect}}}
  - {paths: /b, waf: {mode: DETECT, bots: false, rules: {do: redirect}}}
waf:
  bots: {good: allow}
  reputation: challenge
  redirect: https://b.test
  challenge: {lifetime: 5m}
  block_response: {body: '{"id": "{request_id}"}'}
  rules:
    - {name: third, do: log}
    - {name: second, priority: 10, do: block, status: 429}
    - {name: never, enabled: false, do: block}
    - {name: first, priority: 0, when: {field: method, equals: HEAD}, do: allow}
