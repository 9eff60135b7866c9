package agent

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/bulkhead/bulkhead/internal/wire"
)

func TestALongListOfOriginsKeepsTheWorst(t *testing.T) {
	t.Parallel()
	var items []wire.OriginHealth
	for i := range 2000 {
		items = append(items, wire.OriginHealth{URL: fmt.Sprint("http://", i), Nodes: []wire.OriginView{{State: wire.OriginHealthy}}})
	}
	items[1999].Nodes[0].State = wire.OriginDown
	list := fitOrigins(items)
	if text, _ := json.Marshal(list); !list.Partial || len(text) > 64<<10 || list.Items[0].URL != "http://1999" {
		t.Errorf("%d bytes, partial %v, first %+v", len(text), list.Partial, list.Items[0])
	}
}
