package contract

import (
	"strconv"
	"strings"

	"github.com/bulkhead/bulkhead/internal/sandbox"
)

// Masked stands for a secret.
const Masked = "[secret]"

// leastPart is the shortest start of a secret that Mask hides at the end of a text.
const leastPart = 6

// Mask hides the secrets in a script's words: as they are, as they are in a JSON string,
// and where the text was cut off in one. It guards against slips. A script that encodes a
// secret can still log it.
func Mask(text string, secrets []sandbox.Pair) string {
	var hidden []bool
	hide := func(from, to int) {
		if hidden == nil {
			hidden = make([]bool, len(text))
		}
		for i := from; i < to; i++ {
			hidden[i] = true
		}
	}
	for _, secret := range secrets {
		value := strings.TrimSpace(secret.Value)
		find(text, value, hide)
		if value = sandbox.Cut(value, len(text)); strings.ContainsAny(value, "\"\\\r\n\t") {
			quoted := strconv.Quote(value)
			find(text, quoted[1:len(quoted)-1], hide)
		}
	}
	if hidden == nil {
		return text
	}
	var masked strings.Builder
	for i := range len(text) {
		if !hidden[i] {
			masked.WriteByte(text[i])
		} else if i == 0 || !hidden[i-1] {
			masked.WriteString(Masked)
		}
	}
	return masked.String()
}

// find reports where a secret is in text, or starts and is cut off by its end. It runs in a
// worker, on a text and a secret that one tenant has chosen, so it must take linear time even
// where both repeat themselves: this is the search of Knuth, Morris and Pratt.
func find(text, secret string, found func(from, to int)) {
	least := min(len(secret), leastPart)
	first := strings.Index(text, secret[:least])
	if secret == "" || first < 0 {
		return
	}
	secret = secret[:min(len(secret), len(text)+1)]
	// A match of n bytes that goes no further may yet hold one of fallback[n].
	fallback := make([]int32, len(secret)+1)
	extend := func(matched int, c byte) int {
		for matched > 0 && (matched == len(secret) || secret[matched] != c) {
			matched = int(fallback[matched])
		}
		if secret[matched] == c {
			matched++
		}
		return matched
	}
	for n := 1; n < len(secret); n++ {
		fallback[n+1] = int32(extend(int(fallback[n]), secret[n]))
	}
	cut := len(strings.TrimRight(text, ".…"))
	for end, matched, reported := first+1, 0, 0; end <= len(text); end++ {
		if matched = extend(matched, text[end-1]); matched == len(secret) || end == cut && matched >= least {
			found(max(end-matched, reported), end)
			reported = end
		}
	}
}
