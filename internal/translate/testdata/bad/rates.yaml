domains: shop.test
origins: http://127.0.0.1:9000
waf:
  rules:
    - {do: block, rate: {per: 1m}}
    - {do: block, rate: {limit: 1, by: ip}}
    - {do: block, rate: {limit: 1, by: X-Api-Key}}
    - {do: block, rate: {limit: 1, by: header}}
    - {do: block, rate: {limit: 1, by: "header:X-Api-Key"}}
    - {do: block, rate: {limit: 1, by: {header: "X Key"}}}
    - {do: block, rate: {limit: 1, by: {header: a, cookie: b}}}
    - {do: block, rate: {limit: 1, by: {}}}
    - {do: block, rate: {limit: 1, by: []}}
    - {do: block, rate: {limit: 1, by: [none, country]}}
    - {do: block, rate: {limit: 1, by: [client_ip, socket_ip, country, host, path]}}
