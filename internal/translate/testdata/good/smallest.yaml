name: shop
domains: [shop.example.com]
origins: [http://127.0.0.1:9000]
