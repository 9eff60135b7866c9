package supervisor

import (
	"testing"

	"github.com/bulkhead/bulkhead/internal/node"
	"github.com/bulkhead/bulkhead/internal/testkit"
)

func TestOnlyAgentAndControlAreGivenTheToken(t *testing.T) {
	type laterConfig struct {
		node.Config
		Later uint64
	}
	all, err := newMemory("config", laterConfig{node.Config{Name: "n", FeedToken: "secret"}, 1<<63 + 1})
	testkit.Check(t, err)
	b := &binary{FD: -1, ConfigFD: all}
	defer b.close()
	for role, token := range map[node.Role]string{node.Agent: "secret", node.Control: "secret", node.Worker: "", node.Spare: "", node.Ingress: ""} {
		fd, err := b.settingsFor(role)
		testkit.Check(t, err)
		var got laterConfig
		testkit.Check(t, readMemory(fd, &got))
		if closeAll(&fd); got.FeedToken != token || got.Name != "n" || got.Later != 1<<63+1 {
			t.Errorf("the %s is given %+v", role, got)
		}
	}
}
