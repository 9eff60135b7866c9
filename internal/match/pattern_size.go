package match

import (
	"regexp"
	"regexp/syntax"
	"strconv"
	"strings"
	"unicode/utf8"
)

// A regexp's size is in instructions. What is slow to parse counts as many, so that one
// limit bounds time and memory alike.
const (
	maxRegexpSize = 5000
	// unicodeClassSize is that of a class such as \pL, which is copied and sorted.
	unicodeClassSize = 50
	// Under (?i) the parser visits each character of a range, up to lastCased.
	foldedPerInstruction = 64
	lastCased            = 0x1e943
	// instructionMemory is the bytes of one instruction, with its share of a class.
	instructionMemory = 112
)

// wholeSize counts at least one for each byte of the source.
func wholeSize(source string, tree *syntax.Regexp) int {
	return parsingSize(source) + max(treeSize(tree), len(source))
}

// parsingSize is that of the slow parts, or more. It needs no parsing.
func parsingSize(source string) int {
	size := unicodeClassSize * (strings.Count(source, `\p`) + strings.Count(source, `\P`))
	if !mayFold(source) {
		return size
	}
	for _, rest := range strings.Split(source, "-")[1:] {
		last, _ := utf8.DecodeRuneInString(rest)
		if braced, ok := strings.CutPrefix(rest, `\x{`); ok {
			digits, _, _ := strings.Cut(braced, "}")
			code, _ := strconv.ParseUint(digits, 16, 31)
			last = rune(code)
		}
		if last >= utf8.RuneSelf && rest != "" {
			size += int(min(last, lastCased)) / foldedPerInstruction
		}
	}
	return size
}

// mayFold reports whether some group has the flag i.
func mayFold(source string) bool {
	for _, rest := range strings.Split(source, "(?")[1:] {
		if strings.HasPrefix(strings.TrimLeft(rest, "msU"), "i") {
			return true
		}
	}
	return false
}

// treeSize is about that of the program, with repeats written out. It needs no compiling.
func treeSize(tree *syntax.Regexp) int {
	size := 0
	for _, sub := range tree.Sub {
		size += treeSize(sub)
	}
	switch tree.Op {
	case syntax.OpLiteral:
		return len(tree.Rune)
	case syntax.OpConcat:
		return size
	case syntax.OpRepeat:
		return size*max(tree.Min, tree.Max, 1) + max(tree.Max-tree.Min, 1)
	case syntax.OpCapture:
		return size + 2
	}
	return size + max(len(tree.Sub), 1) + len(tree.Rune)/256
}

// compileLean compiles a regexp that is known to be good. The empty group keeps package
// regexp from its one-pass form, which copies a class for every instruction: 6 MB for ^\pL{800}$.
func compileLean(source string) (*regexp.Regexp, error) { return regexp.Compile("()" + source) }
