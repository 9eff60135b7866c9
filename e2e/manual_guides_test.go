package e2e

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bulkhead/bulkhead/internal/testkit"
	"github.com/bulkhead/bulkhead/internal/testkit/manual"
)

// guides are the pages that a reader follows from top to bottom. Each YAML block that
// begins with a file's name is saved, and each console block is run and its output compared.
// A block marked "console running" has a terminal of its own, which its last command keeps.
var guides = slices.Concat(besideRun, []string{
	"README.md", "docs/getting-started.md", "docs/install.md", "docs/saas.md", "docs/nginx.md",
	"docs/front-door.md", "docs/runbook.md", "docs/commands.md", "docs/signed-urls.md",
})

// besideRun are the guides that take it for granted that `bulkhead run` is running.
var besideRun = []string{"docs/api.md", "docs/access.md"}

var savedAs = regexp.MustCompile(`^# (\S+\.yaml)\n`)

func TestTheGuidesCanBeFollowed(t *testing.T) {
	t.Parallel()
	pages := manual.Read(t, "..")
	for _, guide := range guides {
		t.Run(guide, func(t *testing.T) {
			t.Parallel()
			s := openShell(t)
			if slices.Contains(besideRun, guide) {
				s.watch(guide, "(bulkhead run &)", "Bulkhead is serving …")
			}
			before := s.commands
			for _, block := range pages[slices.IndexFunc(pages, func(p manual.Page) bool { return p.Path == guide })].Blocks {
				if name := savedAs.FindStringSubmatch(block.Text); name != nil {
					saveFile(t, s.folder, name[1], block.Text)
				}
				if strings.HasPrefix(block.Language, "console") {
					s.follow(block)
				}
			}
			if s.commands == before {
				t.Error("the page has no commands")
			}
			s.repeat(guide+" leaves a job in the background", "! jobs -r | grep .", "")
		})
	}
}

// shell is a reader's terminal. It has a network of its own, with nothing but loopback, so
// that the default ports are free, and its processes end with it.
type shell struct {
	t            *testing.T
	folder, logs string
	input        io.Writer
	statuses     *bufio.Scanner
	commands     int
}

func openShell(t *testing.T) *shell {
	t.Helper()
	for _, program := range []string{"curl", "python3", "ip"} {
		testkit.Program(t, program)
	}
	s := &shell{t: t, folder: t.TempDir(), logs: t.TempDir()}
	testkit.Check(t, os.CopyFS(filepath.Join(s.folder, "examples"), os.DirFS("../examples")))
	cmd := exec.Command(testkit.Program(t, "unshare"), "--user", "--map-root-user", "--net", "--pid", "--kill-child", "--mount-proc", "bash")
	cmd.Dir, cmd.Env = s.folder, []string{"PATH=" + filepath.Dir(binary) + ":" + os.Getenv("PATH"), "HOME=" + os.Getenv("HOME")}
	input, err := cmd.StdinPipe()
	testkit.Check(t, err)
	statuses, err := cmd.StdoutPipe()
	testkit.Check(t, err)
	testkit.Check(t, cmd.Start())
	t.Cleanup(func() {
		_ = input.Close()
		_ = cmd.Wait()
	})
	s.input, s.statuses = input, bufio.NewScanner(statuses)
	if _, ok := s.run("ip link set lo up"); !ok {
		testkit.Lacks(t, "the kernel refuses a network namespace")
	}
	return s
}

// run returns the file that has a command's output, and whether the command succeeded.
func (s *shell) run(command string) (log string, ok bool) {
	s.commands++
	log = filepath.Join(s.logs, fmt.Sprint(s.commands))
	_, _ = fmt.Fprintf(s.input, "{ %s\n} >%q 2>&1 </dev/null; echo $?\n", command, log)
	return log, s.statuses.Scan() && s.statuses.Text() == "0"
}

func (s *shell) follow(block manual.Block) {
	s.t.Helper()
	steps := strings.Split("\n"+strings.ReplaceAll(block.Text, "go run ./cmd/bulkhead", "bulkhead"), "\n$ ")[1:]
	for i, step := range steps {
		switch command, shown, _ := strings.Cut(step, "\n"); {
		case block.Language == "console running" && i == len(steps)-1:
			s.watch(block.Place, "("+command+" &)", shown)
		case strings.HasSuffix(command, "&"):
			s.watch(block.Place, command, shown)
		default:
			s.repeat(block.Place, command, shown)
		}
	}
}

// watch starts a command that goes to the background, and waits until it has printed what is shown.
func (s *shell) watch(place, command, shown string) {
	s.t.Helper()
	log, ok := s.run(command)
	s.expect(place, command, shown, func() (string, bool) { return log, ok })
}

// repeat runs a command until it succeeds and prints what is shown, since a reader is slower than a test.
func (s *shell) repeat(place, command, shown string) {
	s.t.Helper()
	s.expect(place, command, shown, func() (string, bool) { return s.run(command) })
}

func (s *shell) expect(place, command, shown string, try func() (log string, ok bool)) {
	s.t.Helper()
	for deadline := time.Now().Add(testkit.Patience); ; time.Sleep(50 * time.Millisecond) {
		log, ok := try()
		printed, _ := os.ReadFile(log)
		if ok && excerpt(shown).Match(printed) {
			return
		}
		if time.Now().After(deadline) {
			s.t.Fatalf("%s: %s\nsucceeded: %t, and printed:\n%s\nThe page shows:\n%s", place, command, ok, printed, shown)
		}
	}
}

// excerpt matches output that has these lines, in order, among others. An ellipsis stands
// for any text, and a run of spaces for any other.
func excerpt(shown string) *regexp.Regexp {
	pattern := "(?m)"
	for line := range strings.Lines(shown) {
		if words := strings.Fields(regexp.QuoteMeta(line)); len(words) > 0 {
			pattern += `(?s:.*?)^ *` + strings.ReplaceAll(strings.Join(words, " +"), "…", ".*") + ` *\r?$`
		}
	}
	return regexp.MustCompile(pattern)
}

func TestAnExcerptMatchesOnlyItsOutput(t *testing.T) {
	const printed = "HTTP/2 403 \r\nname:    shop\n\nWelcome.\n"
	for shown, want := range map[string]bool{
		"HTTP/2 403\nWelcome.": true, "name: s…": true, "": true,
		"Welcome.\nHTTP/2 403": false, "HTTP/2 40": false, "HTTP…shop": false, "Welcom..": false,
	} {
		if got := excerpt(shown).MatchString(printed); got != want {
			t.Errorf("%q: got %t", shown, got)
		}
	}
}
