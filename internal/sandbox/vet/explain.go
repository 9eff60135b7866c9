package vet

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/bulkhead/bulkhead/internal/sandbox"
)

// maxWords bounds what is repeated of a script's own words.
const maxWords = 200

// Explain words a failure of Script as "what is wrong; the fix".
func Explain(f *sandbox.Failure) string {
	const once = "the script's top level"
	switch f.Cause {
	case sandbox.Syntax:
		return withFix(f.Message, "correct the JavaScript")
	case sandbox.NoHandler:
		return f.Message
	case sandbox.Threw:
		return withFix(once+" threw "+strings.TrimPrefix(f.Message, "the script threw "), "correct it, or the data that it reads")
	case sandbox.TimedOut:
		return fmt.Sprintf("%s ran for over %s; it runs anew for each request, so end its loop or do less in it", once, sandbox.MaxTimeout)
	case sandbox.OutOfMemory:
		return fmt.Sprintf("%s ran out of memory; a run may have %dMiB", once, sandbox.MaxMemory>>20)
	case sandbox.OutOfStack:
		return "the script ran out of stack before its handler was called; end its recursion, or nest it less deeply"
	default:
		return withFix("the script failed: "+f.Message, "try it with `bulkhead action test`")
	}
}

// withFix adds a fix to a problem that does not bring its own.
func withFix(problem, fix string) string {
	if strings.Contains(problem, "; ") || strings.Contains(problem, "function handler(") {
		return problem
	}
	return problem + "; " + fix
}

// oneLine makes a script's words short, and harmless to a terminal and a log.
func oneLine(words string) string {
	words, _, _ = strings.Cut(strings.TrimSpace(words), "\n")
	if len(words) > maxWords {
		words = sandbox.Cut(words, maxWords) + "…"
	}
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return unicode.ReplacementChar
		}
		return r
	}, words)
}
