package cli

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/term"
)

// namedInQuestion is how many of the things that are to be deleted a question names.
const namedInQuestion = 10

func (c *console) canAsk() bool {
	return c.progress().terminal != nil && term.IsTerminal(int(os.Stdin.Fd()))
}

// confirm asks a question where someone can answer, and otherwise reports true.
func (c *console) confirm(question string) bool {
	if !c.canAsk() {
		return true
	}
	_, _ = fmt.Fprint(c.err, plain(question), " [y/N] ")
	answer, _ := bufio.NewReader(os.Stdin).ReadString('\n')
	answer = strings.ToLower(strings.TrimSpace(answer))
	return answer == "y" || answer == "yes"
}

// insist says what is about to happen, and returns nil only if someone agrees to it.
func (c *console) insist(consequence string) error {
	c.warnf("%s.", consequence)
	if !c.canAsk() {
		return errors.New("nothing was changed, since there is no terminal to ask; add --yes to confirm")
	}
	if !c.confirm("Go ahead?") {
		return errors.New("nothing was changed")
	}
	return nil
}

// nameSome reads "12 tenants: a, b and 10 more".
func nameSome(names []string, noun string) string {
	shown := min(len(names), namedInQuestion)
	return count(len(names), noun) + ": " + strings.Join(names[:shown], ", ") + when(shown < len(names), fmt.Sprintf(" and %d more", len(names)-shown))
}
