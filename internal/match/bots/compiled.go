package bots

import (
	"bytes"
	_ "embed"
	"encoding/binary"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/bulkhead/bulkhead/internal/match/addrset"
)

// A compiled list is the magic and then, for each bot, its class and three pieces: its name,
// its words with commas between, and its address set. Each follows its length, in four bytes.
const magic = "BHBOTS\x00\x01"

var errDamaged = errors.New("the compiled list of bots is damaged, or of a later release")

func appendBot(out []byte, b *bot, set []byte) []byte {
	out = append(out, byte(b.class))
	for _, piece := range [][]byte{[]byte(b.name), []byte(strings.Join(b.words, ",")), set} {
		out = append(binary.LittleEndian.AppendUint32(out, uint32(len(piece))), piece...)
	}
	return out
}

func decode(compiled []byte) (bots []bot, err error) {
	rest, ok := bytes.CutPrefix(compiled, []byte(magic))
	piece := func() (text []byte) {
		if ok = ok && len(rest) >= 4 && uint64(binary.LittleEndian.Uint32(rest)) <= uint64(len(rest)-4); ok {
			end := 4 + int(binary.LittleEndian.Uint32(rest))
			text, rest = rest[4:end], rest[end:]
		}
		return text
	}
	for ok && len(rest) > 0 {
		b := bot{class: Class(rest[0])}
		rest = rest[1:]
		b.name = string(piece())
		if words := piece(); len(words) > 0 {
			b.words = strings.Split(string(words), ",")
		}
		if set := piece(); len(set) > 0 {
			b.ranges, err = addrset.Open(set)
		}
		ok = ok && err == nil && int(b.class) < len(ClassNames) && len(bots) < maxWords && validName().MatchString(b.name) && b.checkWords() == nil
		bots = append(bots, b)
	}
	if !ok {
		return nil, errDamaged
	}
	return bots, nil
}

// Open returns the bots in compiled, which it keeps, and the built-in ones of other names.
// A bot with no words has those of its built-in namesake, or else its name.
func Open(compiled []byte) (*List, error) {
	bots, err := decode(compiled)
	if err != nil {
		return nil, err
	}
	given := len(bots)
	for _, known := range builtinBots() {
		if i := slices.IndexFunc(bots[:given], func(b bot) bool { return b.name == known.name }); i < 0 {
			bots = append(bots, known)
		} else if bots[i].words == nil {
			bots[i].words = known.words
		}
	}
	return newList(withWords(bots)), nil
}

func withWords(bots []bot) []bot {
	for i := range bots {
		if bots[i].words == nil {
			bots[i].words = []string{bots[i].name}
		}
	}
	return bots
}

//go:embed builtin.txt
var builtinFile []byte

var builtinBots = sync.OnceValue(func() []bot {
	compiled, _, err := Compile(builtinFile)
	bots, damaged := decode(compiled)
	if err = errors.Join(err, damaged); err != nil {
		panic(err)
	}
	return withOwners(withWords(bots))
})

var builtin = sync.OnceValue(func() *List { return newList(builtinBots()) })

// Builtin returns the list that a node has until it is given one.
func Builtin() *List { return builtin() }
