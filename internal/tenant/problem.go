package tenant

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"
)

// MaxProblems is how many problems are reported for one document.
const MaxProblems = 100

// Problem is one thing wrong with a document.
type Problem struct {
	// Path leads to the value, as in "origin_groups.web.origins[0].url". It is
	// empty for the document as a whole.
	Path string `json:"path,omitempty"`
	// Message reads "what is wrong; the fix", and never quotes a secret.
	Message string `json:"message"`
}

// Error is a problem at a place in a file. Line and Column count from 1, and a
// problem with the whole file is at 1:1.
type Error struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Column  int    `json:"column"`
	Message string `json:"message"`
}

// Error reads "file:line:column: what is wrong; the fix".
func (e *Error) Error() string {
	return fmt.Sprintf("%s:%d:%d: %s", printable(e.File), e.Line, e.Column, e.Message)
}

// KeyPath returns the path of a field, or of a map's entry, below path.
func KeyPath(path, key string) string {
	if len(key) > maxQuoted || !isPrintable(key) {
		key = Quote(key)
	}
	if path == "" {
		return key
	}
	return path + "." + key
}

// IndexPath returns the path of an item of the list at path.
func IndexPath(path string, index int) string {
	return path + "[" + strconv.Itoa(index) + "]"
}

const maxQuoted = 100

// Quote makes a user's text fit for a message: short, harmless to a terminal,
// and left out if it is a private key that was pasted in the wrong place.
func Quote(text string) string {
	switch {
	case strings.Contains(text, privateKeyLabel):
		return "(a private key)"
	case len(text) > maxQuoted:
		return strconv.Quote(strings.ToValidUTF8(text[:maxQuoted/2], "")) + "…"
	}
	return strconv.Quote(text)
}

func isPrintable(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) || r == unicode.ReplacementChar })
}

func printable(text string) string {
	if isPrintable(text) {
		return text
	}
	return strconv.Quote(text)
}

// Closest returns the name that word is most likely a misspelling of, or "".
func Closest(word string, names []string) string {
	if len(word) > maxHost {
		return ""
	}
	word = strings.ToLower(word)
	best, least := "", min(len(word)/4+1, 3)+1
	for _, name := range names {
		if distance := levenshtein.ComputeDistance(word, strings.ToLower(name)); distance < least {
			best, least = name, distance
		}
	}
	return best
}

// Plain returns a name in the form in which begins_with, begins-with and BeginsWith are one.
func Plain(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' || r == ' ' {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}
