package follow

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/wire"
)

func TestEditorsSaves(t *testing.T) {
	saves := map[string]func(e *edge, text string){
		"truncate and write": func(e *edge, text string) { e.write("t/a.yaml", text) },
		"a byte at a time": func(e *edge, text string) {
			file, err := os.Create(e.path("t/a.yaml"))
			e.must(err)
			for i := range len(text) {
				_, err = file.WriteString(text[i : i+1])
				e.must(err)
			}
			e.must(file.Close())
		},
		"rename over": func(e *edge, text string) {
			e.write("t/a.yaml.tmp", text)
			e.rename("t/a.yaml.tmp", "t/a.yaml")
		},
		"move away and recreate": func(e *edge, text string) {
			e.write("t/.a.yaml.swp", "\x00")
			e.link("t/.#a.yaml", "user@host.1")
			e.rename("t/a.yaml", "t/a.yaml~")
			e.write("t/a.yaml", text)
		},
	}
	for name, save := range saves {
		for _, root := range []string{"t", "t/a.yaml"} {
			t.Run(name+" under "+root, func(t *testing.T) {
				e := newEdge(t)
				e.write("t/a.yaml", site("a", "1"))
				e.write("other/b.yaml", site("b", "1"))
				e.start(root, "other")
				for _, body := range []string{"2", "3"} {
					save(e, site("a", body))
					e.serves("a", body)
				}
				e.deletedOnly("other")
			})
		}
	}
}

func TestConfigMapMount(t *testing.T) {
	e := newEdge(t)
	e.write("t/..v1/a.yaml", site("a", "1"))
	e.write("t/..v1/b.yaml", site("b", "1"))
	e.write("t/..v1/sub/c.yaml", site("c", "1"))
	e.link("t/..data", "..v1")
	for _, name := range []string{"a.yaml", "b.yaml", "sub"} {
		e.link("t/"+name, "..data/"+name)
	}
	e.start("t")
	for _, swap := range [][2]string{{"1", "2"}, {"2", "3"}} {
		old, next := swap[0], swap[1]
		e.write("t/..v"+next+"/a.yaml", site("a", next))
		e.write("t/..v"+next+"/sub/c.yaml", site("c", next))
		e.link("t/..data", "..v"+next)
		e.remove("t/b.yaml")
		e.remove("t/..v" + old)
		e.serves("a", next)
		e.serves("c", next)
	}
	e.loses("b")
	e.deletedOnly("t", "b")
}

func TestSubfolders(t *testing.T) {
	e := newEdge(t)
	e.must(os.Mkdir(e.path("t"), 0o755))
	e.start("t")
	e.write("t/x/y/a.yaml", site("a", "1"))
	e.serves("a", "1")
	e.rename("t/x", "t/z")
	e.deletedOnly("t")
	e.write("t/z/y/a.yaml", site("a", "2"))
	e.serves("a", "2")
	e.remove("t/z")
	e.loses("a")
	e.write("t/z/y/a.yaml", site("a", "3"))
	e.serves("a", "3")
}

func TestAFolderCountsOnce(t *testing.T) {
	e := newEdge(t)
	e.write("t/real/a.yaml", site("a", "1"))
	e.write("outside/b.yaml", site("b", "1"))
	e.link("t/alias", "real")
	e.link("t/real/loop", "..")
	e.link("t/first", "../outside")
	e.start("t", "t/real")
	e.link("t/second", "../outside")
	e.deletedOnly("t")
	e.remove("t/first")
	e.deletedOnly("t")
	e.write("outside/b.yaml", site("b", "2"))
	e.serves("b", "2")
	e.problemCount(0)
}

func TestPathIsReplaced(t *testing.T) {
	cases := map[string]struct {
		root    string
		replace func(e *edge)
	}{
		"link":            {"current", func(e *edge) { e.link("current", "v2") }},
		"link above":      {"current/t", func(e *edge) { e.link("current", "v2") }},
		"link above file": {"current/t/a.yaml", func(e *edge) { e.link("current", "v2") }},
		"renamed":         {"v1", func(e *edge) { e.rename("v1", "old"); e.rename("v2", "v1") }},
		"removed":         {"v1", func(e *edge) { e.remove("v1"); e.rename("v2", "v1") }},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			e := newEdge(t)
			e.write("v1/t/a.yaml", site("a", "1")+site("b", "1"))
			e.write("v2/t/a.yaml", site("a", "2"))
			e.link("current", "v1")
			e.start(c.root)
			c.replace(e)
			e.serves("a", "2")
			e.loses("b")
			e.write(strings.Split(c.root, "/")[0]+"/t/a.yaml", site("a", "3"))
			e.serves("a", "3")
		})
	}
}

func (e *edge) presents(name, certificate string) {
	e.t.Helper()
	e.await("a new certificate", func() bool {
		domains := e.live[name].Domains
		return len(domains) > 0 && strings.TrimSpace(domains[0].Cert) == strings.TrimSpace(certificate)
	})
}

func TestCertificateBesideItsFile(t *testing.T) {
	e := newEdge(t)
	e.write("t/a.yaml", secured("a", "certs/a"))
	e.start("t")
	e.reports("t/a.yaml:2:")
	for range 2 {
		e.presents("a", e.keyPair("t/certs/a", "a.example.com"))
	}
}

func TestCertbotRenewal(t *testing.T) {
	e := newEdge(t)
	issue := func(n string) string {
		certificate := e.keyPair("le/archive/"+n, "a.example.com")
		e.link("le/live/a.pem", "../archive/"+n+".pem")
		e.link("le/live/a.key", "../archive/"+n+".key")
		return certificate
	}
	first := issue("1")
	e.write("t/a.yaml", secured("a", e.path("le/live/a")))
	e.start("t")
	e.presents("a", first)
	e.deletedOnly("t")
	e.presents("a", issue("2"))
	e.deletedOnly("t")
	e.presents("a", e.keyPair("le/archive/2", "a.example.com"))
}

func TestRescanWithoutNotifications(t *testing.T) {
	e := newEdge(t)
	e.tuning.watches, e.tuning.rescan = 0, 10*time.Millisecond
	e.write("t/bad.yaml", "domains: [\n")
	e.write("t/a.yaml", site("a", "1"))
	e.write("t/s.yaml", secured("s", "../s"))
	e.keyPair("s", "s.example.com")
	e.start("t")
	e.write("t/a.tmp", site("a", "2"))
	e.rename("t/a.tmp", "t/a.yaml")
	e.serves("a", "2")
	e.presents("s", e.keyPair("s", "s.example.com"))
	e.write("t/new/b.yaml", site("b", "1"))
	e.has("b")
	e.rename("t/a.yaml", "t/new/a.yaml")
	e.deletedOnly("t")
	e.stop()
	if n := strings.Count(strings.Join(e.problems, ""), "t/bad.yaml:"); n != 1 {
		t.Errorf("the bad file was reported %d times: %q", n, e.problems)
	}
}

// A moved folder is notified twice under its old name, so that name can fall due after the new one.
func TestAMovedFolderKeepsItsWatchWhenItsOldNameIsDueLast(t *testing.T) {
	e := newEdge(t)
	e.tuning.arrival = 100 * time.Millisecond
	e.write("t/x/y/a.yaml", site("a", "1"))
	e.start("t")
	e.write("t/x/.c.yaml", site("c", "1"))
	e.rename("t/x", "t/z")
	e.rename("t/z/.c.yaml", "t/z/c.yaml")
	// Keep the old name busy until the new one has been walked.
	for deadline := time.Now().Add(e.patience); time.Now().Before(deadline); {
		if _, _, err := e.Get(t.Context(), wire.Ref{Kind: wire.KindTenant, Name: "c"}); err == nil {
			break
		}
		e.write("t/x", "")
	}
	e.deletedOnly("t")
	e.write("t/z/y/a.yaml", site("a", "2"))
	e.serves("a", "2")
}
