package cli

import (
	"embed"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

// The scripts know nothing of the commands: at each Tab they ask `bulkhead complete`, which
// reads kong's model. So one that was saved stays right for a later release.
//
//go:embed completion/*
var completionScripts embed.FS

type completionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish,powershell" help:"One of ${enum}."`
}

// Help is shown by kong.
func (*completionCommand) Help() string {
	return `Add one line to the shell's start-up file:

	bash        source <(bulkhead completion bash)
	zsh         source <(bulkhead completion zsh)    # after compinit
	fish        bulkhead completion fish | source
	powershell  bulkhead completion powershell | Out-String | Invoke-Expression`
}

func (c *completionCommand) Run(con *console) error {
	name := map[string]string{"bash": "bulkhead.bash", "zsh": "_bulkhead", "fish": "bulkhead.fish", "powershell": "bulkhead.ps1"}[c.Shell]
	script, err := completionScripts.ReadFile("completion/" + name)
	if err == nil {
		_, err = con.out.Write(script)
	}
	return err
}

// completeCommand prints what kind of thing a word is, and then a line for each choice that
// begins with it: the choice, a tab, and its help. Of --flag=value, it completes the value.
type completeCommand struct {
	Word   string   `env:"-"`
	Before []string `arg:"" optional:"" sep:"none"`
}

// The kinds of word. The shell knows best how to complete paths.
const (
	someWord   = "words"
	someFile   = "files"
	someFolder = "folders"
)

type choice struct{ word, help string }

func (c *completeCommand) Run(con *console, parsed *kong.Context) error {
	at, word := cursor{node: parsed.Model.Node}, c.Word
	for _, before := range c.Before {
		at.pass(before)
	}
	if name, value, joined := strings.Cut(word, "="); joined && at.takesFlags() && at.flag(name) != nil {
		at.awaited, word = at.flag(name), value
	}
	kind, choices := at.choices(word)
	lines := kind + "\n"
	for _, choice := range choices {
		if strings.HasPrefix(choice.word, word) {
			summary, _, _ := strings.Cut(choice.help, ". ")
			lines += choice.word + "\t" + strings.TrimSuffix(summary, ".") + "\n"
		}
	}
	_, err := con.out.Write([]byte(lines))
	return err
}

// cursor is a place in an unfinished command line, which kong's parser would refuse.
type cursor struct {
	node      *kong.Node
	arguments int
	// awaited is the flag whose value comes next, and literal says that -- has ended the flags.
	awaited *kong.Flag
	literal bool
}

func (c *cursor) takesFlags() bool { return c.awaited == nil && !c.literal }

// flags has those of the default subcommand too, which need not be named.
func (c *cursor) flags() []*kong.Flag {
	node := c.node
	if node.DefaultCmd != nil {
		node = node.DefaultCmd
	}
	return slices.Concat(node.AllFlags(true)...)
}

func (c *cursor) flag(word string) *kong.Flag {
	for _, flag := range c.flags() {
		if word == "--"+flag.Name || word == "-"+string(flag.Short) {
			return flag
		}
	}
	return nil
}

func (c *cursor) pass(word string) {
	child := slices.IndexFunc(c.node.Children, func(n *kong.Node) bool { return n.Name == word || slices.Contains(n.Aliases, word) })
	switch {
	case c.awaited != nil:
		c.awaited = nil
	case !c.literal && word == "--":
		c.literal = true
	case !c.literal && len(word) > 1 && word[0] == '-':
		if flag := c.flag(word); flag != nil && !flag.IsBool() && !flag.IsCounter() {
			c.awaited = flag
		}
	case child >= 0 && c.arguments == 0:
		c.node = c.node.Children[child]
	default:
		c.arguments++
	}
}

func (c *cursor) choices(word string) (kind string, choices []choice) {
	arguments := c.node.Positional
	switch last := len(arguments) - 1; {
	case c.awaited != nil:
		return valueChoices(c.awaited.Value)
	case c.takesFlags() && strings.HasPrefix(word, "-"):
		for _, flag := range c.flags() {
			choices = append(choices, choice{"--" + flag.Name, flag.Help})
		}
	case c.arguments <= last || last >= 0 && arguments[last].IsCumulative():
		return valueChoices(arguments[min(c.arguments, last)])
	case c.arguments == 0:
		for _, child := range c.node.Children {
			if !child.Hidden {
				choices = append(choices, choice{child.Name, child.Help})
			}
		}
	}
	return someWord, choices
}

// valueChoices goes by what help calls the value, unless its tag `complete` says otherwise.
func valueChoices(value *kong.Value) (kind string, choices []choice) {
	called := value.Tag.Get("complete")
	switch {
	case called != "":
	case value.Enum != "":
		called = strings.Join(value.EnumSlice(), "|") + "|"
	case value.Flag != nil:
		called = value.Flag.PlaceHolder
	default:
		called = strings.ToUpper(value.Name)
	}
	alternatives := strings.Split(called, "|")
	switch alternatives[0] {
	case "FILE", "PATH":
		return someFile, nil
	case "DIR":
		return someFolder, nil
	case "DRILL":
		return someWord, drillChoices()
	case "VARIANT":
		return someWord, variantChoices()
	}
	for _, word := range alternatives {
		if len(alternatives) > 1 && word != strings.ToUpper(word) {
			choices = append(choices, choice{word: word})
		}
	}
	return someWord, choices
}
