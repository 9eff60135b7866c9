package bots

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bulkhead/bulkhead/internal/lazy"
	"github.com/bulkhead/bulkhead/internal/match/addrset"
	"github.com/bulkhead/bulkhead/internal/tenant"
	"github.com/bulkhead/bulkhead/internal/wire"
)

// Limits of a list. docs/bots.md has them.
const (
	maxWords  = 10_000 // counting each bot as one more
	maxRanges = 1_000_000
)

var (
	// heading may follow JSON that was appended with no final newline.
	heading   = lazy.Regexp(`(?im)(?:^|\})[ \t\x{feff}]*((good|bad|unknown|none)\b.*)`)
	validName = lazy.Regexp(`^[a-z0-9][a-z0-9._-]{0,62}$`)
	validWord = lazy.Regexp(`^\*?[ -)+-~]{3,100}\*?$`)
)

const example = `start each bot with a line such as "good examplebot: ExampleBot, Example-Fetcher", whose first word is good, bad, unknown or none`

// Compile reads a list of bots. A bad line gives a *wire.LineError. Its entries are its bots and their ranges.
func Compile(file []byte) (compiled []byte, entries int, err error) {
	text, err := addrset.Text(file)
	if err != nil {
		return nil, 0, err
	}
	c := compiler{out: []byte(magic), names: map[string]bool{}}
	lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n")
	for i, line := range lines {
		var found []int
		if trimmed := strings.TrimSpace(line); trimmed != "" && trimmed[0] != '#' && trimmed[0] != ';' {
			if found = heading().FindStringSubmatchIndex(line); found == nil && c.bot == nil {
				return nil, 0, &wire.LineError{Line: i + 1, Message: tenant.Quote(trimmed) + " belongs to no bot; " + example}
			}
		}
		if found == nil {
			c.ranges.WriteString(line + "\n")
			continue
		}
		c.ranges.WriteString(line[:found[2]])
		if err := c.finish(); err != nil {
			return nil, 0, err
		}
		c.line = i + 1
		if err := c.begin(line[found[4]:found[5]], line[found[5]:]); err != nil {
			return nil, 0, &wire.LineError{Line: c.line, Message: err.Error()}
		}
	}
	if err := c.finish(); err != nil {
		return nil, 0, err
	}
	return c.out, len(c.names) + c.rangeCount, nil
}

type compiler struct {
	out                   []byte
	names                 map[string]bool
	wordCount, rangeCount int

	// bot is the one being read, line that of its heading, and ranges the text below that.
	bot    *bot
	line   int
	ranges strings.Builder
}

func (c *compiler) begin(class, rest string) error {
	rest, _, _ = strings.Cut(rest, " #")
	name, words, _ := strings.Cut(strings.ToLower(rest), ":")
	c.bot = &bot{class: Class(slices.Index(ClassNames[:], strings.ToLower(class))), name: strings.TrimSpace(name)}
	switch {
	case int(c.bot.class) >= len(ClassNames) || !validName().MatchString(c.bot.name):
		return fmt.Errorf("%s is not a bot's name, of 1 to 63 letters, digits, dots, underscores and hyphens; %s", tenant.Quote(c.bot.name), example)
	case c.names[c.bot.name]:
		return fmt.Errorf("the bot %q is listed twice; put all its words and ranges in one place", c.bot.name)
	}
	c.names[c.bot.name] = true
	for text := range strings.SplitSeq(words, ",") {
		if text = strings.Trim(text, " \t\""); text != "" {
			c.bot.words = append(c.bot.words, text)
		}
	}
	if c.wordCount += 1 + len(c.bot.words); c.wordCount > maxWords {
		return fmt.Errorf("the list has over %d bots and words; shorten it", maxWords)
	}
	return c.bot.checkWords()
}

func (b *bot) checkWords() error {
	words := b.words
	if words == nil {
		words = []string{b.name}
	}
	for _, text := range words {
		if !validWord().MatchString(text) {
			return fmt.Errorf("%s cannot be looked for in a user agent; after the colon, list words of 3 to 100 ASCII characters, with a star only at either end", tenant.Quote(text))
		}
	}
	return nil
}

func (c *compiler) finish() error {
	defer c.ranges.Reset()
	if c.bot == nil {
		return nil
	}
	var ranges addrset.Builder
	if bad, ok := errors.AsType[*wire.LineError](ranges.Read(c.ranges.String())); ok {
		return &wire.LineError{Line: c.line + bad.Line, Message: fmt.Sprintf("among the ranges of %q, %s", c.bot.name, bad.Message)}
	}
	var set []byte
	switch c.rangeCount += ranges.Entries(); {
	case c.rangeCount > maxRanges:
		return &wire.LineError{Line: c.line, Message: fmt.Sprintf("the list has over %d ranges; shorten it", maxRanges)}
	case ranges.Entries() > 0 && c.bot.class != Good:
		return &wire.LineError{Line: c.line, Message: fmt.Sprintf("%q has ranges, which only verify a good bot; make it good, or move them to the reputation list", c.bot.name)}
	case ranges.Entries() > 0:
		set = ranges.Bytes()
	}
	c.out = appendBot(c.out, c.bot, set)
	return nil
}
