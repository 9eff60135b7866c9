package cli

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"

	"github.com/bulkhead/bulkhead/internal/testkit/manual"
)

// invocation finds the arguments wherever bulkhead stands as a command, in a shell or in backquotes.
var invocation = regexp.MustCompile("(?m)(?:^ *|^\\$ |[&|;] |\\$\\(|`|=\\S+ |go run \\./cmd/)bulkhead ([^`|&;#)\n]*)")

// unknownWord returns the first command or flag among words that command lacks.
func unknownWord(command *kong.Node, words []string) string {
	for _, word := range words {
		name, isFlag := strings.CutPrefix(strings.Trim(word, "[]…"), "--")
		name, _, _ = strings.Cut(name, "=")
		child := slices.IndexFunc(command.Children, func(c *kong.Node) bool { return c.Name == word })
		switch {
		case isFlag:
			if !hasFlag(command, name) && (command.DefaultCmd == nil || !hasFlag(command.DefaultCmd, name)) {
				return word
			}
		case child >= 0:
			command = command.Children[child]
		case len(command.Children) > 0 && command.DefaultCmd == nil && word != strings.ToUpper(word):
			return word // which is no placeholder
		}
	}
	return ""
}

func hasFlag(command *kong.Node, name string) bool {
	return slices.ContainsFunc(slices.Concat(command.AllFlags(false)...), func(flag *kong.Flag) bool {
		return name == flag.Name || flag.Tag.Negatable != "" && name == "no-"+flag.Name
	})
}

func TestTheManualsCommandsExist(t *testing.T) {
	model := kong.Must(new(root), kong.Vars{"version": ""}).Model.Node
	for line, want := range map[string]string{"aply a": "aply", "apply a --dryrun": "--dryrun", "token make": "make", "token create --scope=node": ""} {
		if got := unknownWord(model, strings.Fields(line)); got != want {
			t.Errorf("%s: the unknown word is %q, want %q", line, got, want)
		}
	}
	for _, page := range manual.Read(t, "../..") {
		text := page.Prose
		for _, block := range page.Blocks {
			for line := range strings.Lines(strings.ReplaceAll(block.Text, "\\\n", "")) {
				if block.Language == "sh" || strings.HasPrefix(line, "$ ") {
					text += line
				}
			}
		}
		for _, found := range invocation.FindAllStringSubmatch(text, -1) {
			if word := unknownWord(model, strings.Fields(found[1])); word != "" {
				t.Errorf("%s: bulkhead %s: there is no %s", page.Path, found[1], word)
			}
		}
		for _, command := range model.Children {
			if page.Path == "docs/commands.md" && !command.Hidden && !regexp.MustCompile("(?m)^\\| [^|]*`"+command.Name+"[ `]").MatchString(text) {
				t.Errorf("%s does not list %s", page.Path, command.Name)
			}
		}
	}
}
