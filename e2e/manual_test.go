package e2e

import (
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/testkit/manual"
)

var (
	markdownLink = regexp.MustCompile(`\]\(([^)#:]*)(#[^)]*)?\)`)
	heading      = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchor  = regexp.MustCompile(`[^\pL\pN_ -]`)
)

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	t.Parallel()
	pages := manual.Read(t, "..")
	anchors, listed := map[string]bool{}, map[string]bool{"README.md": true}
	for _, page := range pages {
		for _, title := range heading.FindAllStringSubmatch(page.Prose, -1) {
			anchors[page.Path+"#"+strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-")] = true
		}
	}
	for _, page := range pages {
		for _, link := range markdownLink.FindAllStringSubmatch(page.Prose, -1) {
			target := page.Path
			if link[1] != "" {
				target = path.Join(path.Dir(page.Path), link[1])
			}
			listed[target] = listed[target] || page.Path == "README.md"
			if _, err := os.Stat("../" + target); err != nil || link[2] != "" && !anchors[target+link[2]] {
				t.Errorf("%s links to %s%s, which is not there", page.Path, link[1], link[2])
			}
		}
	}
	for _, page := range pages {
		if !listed[page.Path] {
			t.Errorf("the README does not link to %s", page.Path)
		}
	}
}

// namedFile finds the files that an example refers to.
var namedFile = regexp.MustCompile(`[\w/-]+\.(crt|pem|key|js|json|txt)\b`)

// A block of YAML that is no tenant says so after its fence, as in "yaml kustomization".
func TestTheManualsTenantsPassCheck(t *testing.T) {
	t.Parallel()
	ca := testkit.NewAuthority(t)
	pair := ca.Issue(t, "*.example.com", "*.shop.example.com")
	files := map[string]string{
		"crt": pair.Cert, "pem": pair.Cert + pair.Key, "key": pair.Key,
		"js": "function handler(event) { return event; }", "json": "{}", "txt": "192.0.2.1",
	}
	for _, page := range manual.Read(t, "..") {
		for _, block := range page.Blocks {
			if block.Language != "yaml" {
				continue
			}
			folder := t.TempDir()
			for _, file := range namedFile.FindAllStringSubmatch(block.Text, -1) {
				if file[0] == "ca.crt" {
					saveFile(t, folder, file[0], ca.Cert)
				} else {
					saveFile(t, folder, file[0], files[file[1]])
				}
			}
			// An example may show only the fields that its page is about.
			text := block.Text
			if !strings.Contains(text, "domains") && !strings.Contains(text, "template:") {
				text += "domains: shop.example.com\n"
				if !strings.Contains(text, "origins") {
					text += "origins: http://10.0.0.7:8080\n"
				}
			}
			if report, err := exec.Command(binary, "check", saveFile(t, folder, "shop.yaml", text)).CombinedOutput(); err != nil {
				t.Errorf("%s: %v\n%s", block.Place, err, report)
			}
		}
	}
}

// saveFile puts a file in place whole, and returns its path.
func saveFile(t *testing.T, folder, name, text string) string {
	t.Helper()
	target, staged := filepath.Join(folder, name), filepath.Join(folder, ".staged")
	testkit.Check(t, os.MkdirAll(filepath.Dir(target), 0o700))
	testkit.Check(t, os.WriteFile(staged, []byte(text), 0o600))
	testkit.Check(t, os.Rename(staged, target))
	return target
}
