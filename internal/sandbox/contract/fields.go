package contract

import (
	"strings"

	"github.com/bulkhead/bulkhead/internal/sandbox"
)

// Fields is a list of headers in normal form, which it can search and add to in constant
// time. Once a method has been called, only methods change List.
type Fields struct {
	List []sandbox.Pair
	// places is nil while the list is short, and joined has the values that have grown.
	places map[string]int
	joined map[int]*strings.Builder
	// next follows the field that Has last found. Lists that are compared are mostly in one order.
	next int
}

// short is the most fields that it is quicker to look through than to index.
const short = 48

// Lookup returns the value of the first pair with this name.
func Lookup(pairs []sandbox.Pair, name string) (value string, found bool) {
	for i := range pairs {
		if pairs[i].Name == name {
			return pairs[i].Value, true
		}
	}
	return "", false
}

// Find returns the index of the field with this name, or -1.
func (f *Fields) Find(name string) int {
	if len(f.List) <= short {
		for i := range f.List {
			if f.List[i].Name == name {
				return i
			}
		}
		return -1
	}
	if f.places == nil {
		f.places = make(map[string]int, len(f.List))
		for i := range f.List {
			f.places[f.List[i].Name] = i
		}
	}
	if i, found := f.places[name]; found {
		return i
	}
	return -1
}

// Has reports whether a field has both this name and this value.
func (f *Fields) Has(p sandbox.Pair) bool {
	i := f.next
	if i >= len(f.List) || f.List[i].Name != p.Name {
		if i = f.Find(p.Name); i < 0 {
			return false
		}
	}
	f.next = i + 1
	return f.List[i].Value == p.Value
}

// Set gives a name, which is in lower case, this value and no other.
func (f *Fields) Set(name, value string) {
	if i := f.Find(name); i >= 0 {
		f.List[i].Value = value
		delete(f.joined, i)
	} else {
		f.push(name, value)
	}
}

// Add joins a line's value to any that its name, which is in lower case, has already.
func (f *Fields) Add(name, value string) {
	i := f.Find(name)
	if i < 0 {
		f.push(name, value)
		return
	}
	if f.joined == nil {
		f.joined = map[int]*strings.Builder{}
	}
	whole := f.joined[i]
	if whole == nil {
		whole = new(strings.Builder)
		whole.WriteString(f.List[i].Value)
		f.joined[i] = whole
	}
	if name == "cookie" {
		whole.WriteString("; ")
	} else {
		whole.WriteString(", ")
	}
	whole.WriteString(value)
	f.List[i].Value = whole.String()
}

func (f *Fields) push(name, value string) {
	if f.places != nil {
		f.places[name] = len(f.List)
	}
	f.List = append(f.List, sandbox.Pair{Name: name, Value: value})
}
