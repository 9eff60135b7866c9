package e2e

import (
	"encoding/json"
	"net/http"
	"strings"

	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// api calls the edge's API as the operator.
func (e *edge) api(method, path, body string) reply {
	e.t.Helper()
	request, err := http.NewRequest(method, "http://"+e.Admin+path, strings.NewReader(body))
	testkit.Check(e.t, err)
	request.Header.Set("Authorization", "Bearer "+operatorToken)
	request.Close = true
	response, err := (&http.Client{Timeout: testkit.Patience}).Do(request)
	return readReply(e.t, response, err)
}

// read decodes what the API has at path.
func (e *edge) read(path string, into any) {
	e.t.Helper()
	r := e.api(http.MethodGet, path, "")
	if r.StatusCode != http.StatusOK {
		e.t.Fatalf("GET %s: %s\n%s", path, r.Status, r.Text)
	}
	testkit.Check(e.t, json.Unmarshal([]byte(r.Text), into))
}

// processes returns the processes that have a role, in order of index, or all with "".
func (e *edge) processes(role string) (found []wire.Process) {
	e.t.Helper()
	var node wire.Node
	e.read("/v1/node", &node)
	for _, process := range node.Processes {
		if role == "" || process.Role == role {
			found = append(found, process)
		}
	}
	return found
}

// shard returns the indices of the workers that serve a host.
func (e *edge) shard(host string) []int {
	e.t.Helper()
	var placement wire.Placement
	e.read("/v1/where/"+host, &placement)
	return placement.Layers[0].Workers
}
