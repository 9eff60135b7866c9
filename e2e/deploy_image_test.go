package e2e

import (
	"encoding/json"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/testkit"
)

// No image is built: the binary is started as the Dockerfile's last stage would start it.
func TestDockerfileStartsAnEdge(t *testing.T) {
	t.Parallel()
	text := deployFile(t, "Dockerfile")
	module, err := os.ReadFile("../go.mod")
	testkit.Check(t, err)
	holds(t, text, "golang:"+regexp.MustCompile(`(?m)^go (\S+)`).FindStringSubmatch(string(module))[1]+" ", "CGO_ENABLED=0")

	last := map[string]string{}
	for line := range strings.Lines(text) {
		instruction, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		last[instruction] = rest
	}
	var entry, args []string
	testkit.Check(t, json.Unmarshal([]byte(last["ENTRYPOINT"]), &entry))
	testkit.Check(t, json.Unmarshal([]byte(last["CMD"]), &args))
	same(t, "the entry point", strings.Join(entry, " "), installedBinary)
	holds(t, text, " "+installedBinary+"\n", "--chown="+last["USER"]+" /out"+last["VOLUME"]+" "+last["VOLUME"]+"\n")
	user, err := strconv.Atoi(strings.Split(last["USER"], ":")[0])
	testkit.Check(t, err)

	m := newUnitMachine(t)
	ownedFolder(t, m.root+last["VOLUME"], 0o755, user, user)
	env := m.local(append(strings.Fields(last["ENV"]), "BULKHEAD_HTTP=:8080", "BULKHEAD_HTTPS=:8443", "BULKHEAD_ADMIN=:8070", "BULKHEAD_WORKERS=2"))
	e := startUnprivileged(t, m.root, user, "", args, env)
	e.awaitGreeting()
	// As `docker exec` would, it finds the token in the volume.
	holds(t, runWith(t, env, binary, "status"), "local")
	e.leave()
}
