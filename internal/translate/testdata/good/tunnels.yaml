name: shop
domains: shop.example.com
origins:
  - {url: Tunnel://Office/, zone: eu-1, host_header: app.internal}
  - {url: tunnel://localhost, weight: 10}
  - {url: http://backup.example.com, zone: eu-2, priority: 2}
egress: {allow: ["tunnel://*", "*.example.com"]}
