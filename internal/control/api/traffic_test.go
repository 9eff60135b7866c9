package api

import "testing"

func TestTrafficRoutesRefuseBadInput(t *testing.T) {
	t.Parallel()
	f := start(t)
	node := bearer(f.mint(`{"scope": "node"}`))
	f.call("PUT /v1/tenants/shop", shop, 202, "")
	const send = "POST /v1/feed/traffic"
	f.call(send, `{"sender": "a", "number": 1}`, 422, "the node's name", node)
	f.call(send, `{"node": "n", "sender": "a"}`, 422, "from 1", node)
	f.call(send, `{"node": "n", "sender": "a", "number": 1, "tenants": [{"tenant": "shop", "series": "/////w==", "blocks": [{"path": "/\u0000"}]}, {}]}`, 204, "", node)
	f.call("GET /v1/tenants/shop/traffic?range=60m", "", 200, `"range":"1h"`)
	f.call("GET /v1/tenants/shop/blocks", "", 200, `"node":"n"`)
	f.call("GET /v1/tenants/shop/blocks?range=week", "", 422, "use 15m, 1h, 6h or 24h")
	f.call("GET /v1/tenants/other/origins", "", 404, "no tenant")
	f.call("GET /v1/traffic/tenants", "", 200, `"busiest":[]`)
	f.call("GET /v1/traffic/tenants?limit=101", "", 422, "100")
}
