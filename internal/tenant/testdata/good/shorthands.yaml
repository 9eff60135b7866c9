# One value stands for a list, and a string for a domain or an origin.
domains: shop.example.com
origins: http://127.0.0.1:9000
routes:
  paths: /ping
  protocols: https
  respond: {body: pong}
