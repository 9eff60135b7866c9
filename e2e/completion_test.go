package e2e

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/bulkhead/bulkhead/internal/testkit"
)

// onTerminal starts a command on a terminal of its own, and returns its keyboard and its screen.
func onTerminal(t *testing.T, cmd *exec.Cmd) (io.Writer, *output) {
	t.Helper()
	ours, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	testkit.Check(t, err)
	testkit.Check(t, unix.IoctlSetPointerInt(int(ours.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(ours.Fd()), unix.TIOCGPTN)
	testkit.Check(t, err)
	theirs, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	testkit.Check(t, err)
	defer theirs.Close()
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = theirs, theirs, theirs, &syscall.SysProcAttr{Setsid: true, Setctty: true}
	testkit.Check(t, cmd.Start())
	screen := new(output)
	go func() { _, _ = io.Copy(screen, ours) }()
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		if _ = ours.Close(); t.Failed() {
			t.Logf("the screen has %q", screen)
		}
	})
	return ours, screen
}

func TestCompletionInShells(t *testing.T) {
	t.Parallel()
	for shell, c := range map[string]struct{ flags, load string }{
		"bash": {"--norc", "source <(bulkhead completion bash)"},
		"zsh":  {"-f", "bindkey -e; autoload compinit; compinit -D -u; source <(bulkhead completion zsh)"},
		"fish": {"--no-config", "bulkhead completion fish | source"},
	} {
		t.Run(shell, func(t *testing.T) {
			t.Parallel()
			home := t.TempDir()
			testkit.Check(t, os.Mkdir(filepath.Join(home, "state"), 0o700))
			testkit.Check(t, os.WriteFile(filepath.Join(home, "shop $x.yaml"), nil, 0o600))
			cmd := exec.Command(testkit.Program(t, shell), c.flags)
			cmd.Dir, cmd.Env = home, []string{"HOME=" + home, "TERM=dumb", "PATH=" + filepath.Dir(binary) + ":" + os.Getenv("PATH")}
			keyboard, screen := onTerminal(t, cmd)
			_, _ = fmt.Fprintf(keyboard, "%s\n", c.load)
			for typed, want := range map[string]string{
				"quar":                           "quarantine",
				"apply --dry":                    "apply,--dry-run",
				"apply a.yaml sh":                "apply,a.yaml,shop $x.yaml",
				"run --http :80 --ring=f":        "run,--http,:80,--ring=fallback",
				"run --geoip=sh":                 "run,--geoip=shop $x.yaml",
				"run --data s":                   "run,--data,state",
				"drill slow":                     "drill,slow-origin",
				"get sh":                         "get,sh",
				"run --otlp-endpoint ":           "run,--otlp-endpoint,off",
				`explain --body a\ b --admin=sh`: "explain,--body,a b,--admin=sh",
			} {
				// After the Tab, the line is made into one that prints its words.
				_, _ = fmt.Fprintf(keyboard, "bulkhead %s\t END\x01printf '%%s,' \n", typed)
				testkit.Eventually(t, typed+" becomes "+want, func() bool {
					return strings.Contains(strings.ReplaceAll(screen.String(), "/,", ","), "bulkhead,"+want+",END,")
				})
			}
		})
	}
}
