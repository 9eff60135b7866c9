name: shop
domains: [{host: shop.example.com, cert: s.pem, key: s.key}, shop.test]
routes: {respond: {body: b}}
